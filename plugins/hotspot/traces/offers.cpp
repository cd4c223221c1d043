// The readers of traces: those of Ascend's profiler, and our own.
#include "offers.hpp"

#include "gearshift/cpp/expert_load.hpp"
#include "traces/heat_map.hpp"
#include "traces/own_profile.hpp"
#include "traces/profiler_database.hpp"
#include "traces/trace_files.hpp"
#include "traces/trace_json.hpp"

namespace gs::hotspot {
namespace {

struct AscendTraceReader {
  static constexpr const char* kDescription =
      "an Ascend profiler trace (trace_view.json or its database), or a folder with one per rank";

  static int32_t Recognize(const LoadSource& source) {
    // Counts of tokens say more than kernel times, so a dump in the same folder comes first.
    if (source.is_folder) {
      return FolderHasTraces(source.path) ? GS_RECOGNIZED / 2 : GS_NOT_RECOGNIZED;
    }
    return RecognizeTrace(source.path, source.head) ? GS_RECOGNIZED : GS_NOT_RECOGNIZED;
  }

  static void Read(const LoadSource& source, const LoadSink& sink) {
    const std::vector<TraceFile> files =
        source.is_folder
            ? TracesByRank(source.path, sink)
            : std::vector{
                  RecognizeTrace(source.path, source.head).value_or(TraceFile{source.path})};
    TraceHeatMap heat_map(sink);
    for (size_t rank = 0; rank < files.size(); ++rank) {
      const TraceFile& file = files[rank];
      const TraceProgress progress = [&](double fraction) {
        sink.Progress((static_cast<double>(rank) + fraction) / static_cast<double>(files.size()));
      };
      const auto add_rank = [&] {
        heat_map.AddRank(file.path, file.format == TraceFile::Format::kJson
                                        ? ReadTraceJson(file.path, sink, progress)
                                        : ReadProfilerDatabase(file.path, progress));
      };
      WithContext(add_rank, file.path);
      progress(1);
    }
    WithContext([&] { heat_map.Finish(); }, source.path);
  }
};

}  // namespace

std::vector<gs_offer> TraceOffers() {
  return {OfferLoadReader<AscendTraceReader>("load_reader.ascend_trace"),
          OfferLoadReader<OwnProfileReader>("load_reader.profile")};
}

}  // namespace gs::hotspot
