// A placement file, imported on its own.
#include "dumps/csv_reader.hpp"
#include "dumps/json_file.hpp"
#include "dumps/placement_formats.hpp"
#include "dumps/readers.hpp"
#include "gearshift/io/files.hpp"

namespace gs::hotspot {
namespace {

std::string StageInName(const std::string& path) {
  const std::string name = Lowercase(BaseName(path));
  const bool is_prefill = name.find("prefill") != std::string::npos;
  const bool is_decode = name.find("decode") != std::string::npos;
  if (is_prefill == is_decode) return "";
  return is_prefill ? "prefill" : "decode";
}

}  // namespace

// The formats without a rank count are claimed too, to say how they can be used.
int32_t PlacementReader::Recognize(const LoadSource& source) {
  if (!source.stated.field.empty()) return GS_NOT_RECOGNIZED;
  const bool is_placement =
      HeadHasJsonKey(source.head, "layer_list") || HeadHasJsonKey(source.head, "moe_layer_count") ||
      DecodeHead(source.head).find("initial_global_assignments:") != std::string::npos ||
      (HeadHasJsonKey(source.head, kSglangMapKey) && !HeadHasJsonKey(source.head, "logical_count"));
  return is_placement ? GS_RECOGNIZED : GS_NOT_RECOGNIZED;
}

void PlacementReader::Read(const LoadSource& source, const LoadSink& sink) {
  const PlacementFile file = ReadPlacementFile(source.path);
  Require(file.tells_ranks(), source.path, ": ", kPlacementWithoutRanks);
  SendWarnings(file.warnings, sink);
  WithContext([&] { sink.SetPlacement(StageInName(source.path), file.placement); }, source.path);
}

}  // namespace gs::hotspot
