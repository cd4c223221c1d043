// A MindIE dump: each stage's load by slot, with the placement that was in force.
#include <algorithm>
#include <bit>
#include <optional>

#include "dumps/folder_search.hpp"
#include "dumps/mindie_files.hpp"
#include "dumps/mindie_snapshots.hpp"
#include "dumps/mindie_spares.hpp"
#include "dumps/placement_formats.hpp"
#include "dumps/readers.hpp"
#include "dumps/recorded_placement.hpp"
#include "gearshift/io/files.hpp"

namespace gs::hotspot {
namespace {

class StageImport {
 public:
  StageImport(const MindieStage& stage, const StatedFacts& stated, const LoadSink& sink)
      : stage_(stage), stated_(stated), sink_(sink) {}

  void Run(double progress_from, double progress_span) {
    std::optional<PlacementFile> file;
    if (!stage_.placement_path.empty()) {
      file = ReadRecordedPlacement(stage_.placement_path);
      SendWarnings(file->warnings, sink_);
    }
    if (stage_.rank_files.empty()) {
      if (file) SendPlacement(FitPlacement(*file, file->placement.layers, {}, 0));
      return;
    }
    folder_ = FolderOf(stage_.rank_files.begin()->second);
    shape_.stage = stage_.name;
    shape_.kind = GS_COLUMNS_SLOTS;
    shape_.shared_ranks = file && stage_.config_path.empty() ? file->placement.shared_ranks
                                                             : stage_.config.shared_ranks;
    shape_.experts = stage_.config.experts != 0 ? stage_.config.experts : stated_.experts;
    const std::vector<std::string> routed_files = RoutedFiles();
    SnapshotStream snapshots = stage_.config.layers != 0
                                   ? SnapshotStream(routed_files, stage_.config.layers, sink_)
                                   : SnapshotStream::OfUnknownLayers(routed_files, sink_);
    const size_t rows = snapshots.rows_per_snapshot();
    shape_.layers = snapshots.layers();
    shape_.ranks = snapshots.ranks();
    shape_.columns = snapshots.ranks() * snapshots.slots();
    WarnOfAssumedLayers(rows);
    if (file) {
      UsePlacement(*file);
    } else if (stage_.is_one_of_many_ranks || shape_.columns < shape_.experts) {
      MarkAsPartial();
    } else {
      InferPlacement(snapshots);
    }
    // Dynamic balancing resets all ranks at once, so the first one tells.
    if (!stated_.recorded_under && rows != 0 &&
        SnapshotStream(std::span(routed_files).first(1), rows, sink_).FindReset()) {
      shape_.flags |= GS_LOAD_MOVED;
    }
    WithContext([&] { sink_.BeginLoad(shape_); }, folder_);
    snapshots.SendWindows(progress_from, progress_span);
  }

 private:
  std::vector<std::string> RoutedFiles() const {
    std::vector<std::string> paths;
    for (const auto& [rank, path] : stage_.rank_files) {
      if (rank >= shape_.shared_ranks) paths.push_back(path);
    }
    Require(!paths.empty(), stage_.rank_files.rbegin()->second, ": the first ", shape_.shared_ranks,
            " rank(s) hold only the shared expert, so there is no routed load to import");
    return paths;
  }

  void WarnOfAssumedLayers(size_t rows_per_snapshot) const {
    if (stage_.config_path.empty()) {
      sink_.Warn(folder_, ": there is no model_gen_config.json, so each ", stage_.name,
                 " file is read as ",
                 rows_per_snapshot == 0 ? "one summed snapshot" : "running totals", " of ",
                 shape_.layers, " layers");
    } else if (shape_.layers < stage_.config.layers) {
      sink_.Warn(stage_.config_path, ": num_moe_layers is ", stage_.config.layers, ", but the ",
                 stage_.name, " files have ", shape_.layers,
                 " rows; reading them as one snapshot of ", shape_.layers, " layers");
    }
  }

  void MarkAsPartial() {
    if (stage_.is_one_of_many_ranks) {
      const auto& [rank, path] = *stage_.rank_files.begin();
      sink_.Warn(path, ": this is rank ", rank,
                 " alone, a partial dump, with its slots numbered "
                 "from 0. It can be shown, but not planned from; import its folder for that");
    } else {
      sink_.Warn(folder_, ": the ", stage_.name, " dump is partial: its config says ",
                 shape_.experts, " experts, but its ", shape_.ranks, " rank(s) have ",
                 shape_.columns, " slots. It can be shown, but not planned from");
    }
    shape_.experts = shape_.columns;
    shape_.flags |= GS_LOAD_PARTIAL;
  }

  void InferPlacement(const SnapshotStream& snapshots) {
    const bool had_none = stated_.recorded_under.has_value();
    if (!had_none && !stage_.config.map_file.empty()) {
      MarkAsUnplaced(StrCat("its config names the placement ",
                            Excerpt(BaseName(stage_.config.map_file)),
                            ", which is not beside the dump"));
    } else if (shape_.experts != 0 && shape_.columns > shape_.experts) {
      InferSpareSlots(snapshots.FirstWindow(), had_none);
    } else if (shape_.experts == 0 && SeemsToHaveSpareSlots()) {
      MarkAsUnplaced(StrCat("its ", shape_.columns,
                            " slots may include spare ones, and neither a config nor --experts "
                            "tells the number of experts"));
    }
  }

  // A usual number of experts, and one more slot on each rank.
  bool SeemsToHaveSpareSlots() const {
    const size_t rest = shape_.columns - shape_.ranks;
    return rest >= 64 && std::has_single_bit(rest) && !std::has_single_bit(shape_.columns);
  }

  void InferSpareSlots(std::span<const double> load, bool had_none) {
    const std::string spares = StrCat(shape_.columns, " slots for ", shape_.experts, " experts");
    const bool is_proven = ProvesSharedSlot(shape_, load, stage_.config.top_k);
    const bool has_only_shared = is_proven && shape_.columns == shape_.experts + shape_.ranks;
    if (shape_.experts % shape_.ranks != 0 || !(had_none || has_only_shared)) {
      return MarkAsUnplaced(StrCat("it has ", spares, ", and no placement"));
    }
    const bool has_shared_slot = is_proven || SuggestsSharedSlot(shape_, load);
    sink_.Warn(folder_, ": ", stage_.name, " has ", spares,
               ", so each rank has consecutive experts and then its spare slots. By its load, the "
               "last holds ",
               has_shared_slot ? "the shared expert" : "a replica of the rank's first expert");
    sink_.SetPlacement(stage_.name, MindieOwnPlacement(shape_, has_shared_slot));
  }

  void MarkAsUnplaced(const std::string& cause) {
    shape_.flags |= GS_LOAD_UNPLACED;
    sink_.Warn(folder_, ": the experts in the ", stage_.name, " slots are unknown: ", cause,
               ". To plan from it, give the placement with --recorded-under");
  }

  void UsePlacement(const PlacementFile& file) {
    const Placement placement = file.tells_ranks()
                                    ? WithSharedRanks(file.placement, shape_.shared_ranks)
                                    : FitPlacement(file, shape_.layers, {}, shape_.ranks);
    const auto require_same = [&](std::string_view what, size_t in_load, size_t in_placement) {
      Require(in_load == in_placement, "the ", stage_.name,
              " load and placement disagree: ", folder_, " has ", in_load, ' ', what, ", against ",
              in_placement, " in ", file.path);
    };
    require_same("routed rank(s)", shape_.ranks, placement.ranks);
    require_same("slot(s) on a rank", shape_.columns / shape_.ranks, placement.slots);
    if (shape_.layers == placement.layers + 1) {
      shape_.flags |= GS_LOAD_HAS_DRAFT;
      sink_.Warn(folder_, ": ", stage_.name, " has ", shape_.layers, " layers and its placement ",
                 placement.layers, "; taking the last for multi-token prediction");
    } else {
      require_same("MoE layer(s)", shape_.layers, placement.layers);
    }
    if (shape_.experts == 0) {
      shape_.experts = static_cast<size_t>(std::ranges::max(placement.experts)) + 1;
    }
    SendPlacement(placement);
  }

  void SendPlacement(const Placement& placement) const {
    WithContext([&] { sink_.SetPlacement(stage_.name, placement); }, stage_.placement_path);
  }

  const MindieStage& stage_;
  const StatedFacts& stated_;
  const LoadSink& sink_;
  std::string folder_;
  LoadShape shape_;
};

}  // namespace

int32_t MindieReader::Recognize(const LoadSource& source) {
  return IsMindieDump(source) ? GS_RECOGNIZED : GS_NOT_RECOGNIZED;
}

void MindieReader::Read(const LoadSource& source, const LoadSink& sink) {
  const std::vector<MindieStage> stages = FindMindieStages(source, sink);
  Require(!stages.empty(), source.path, ": it holds no prefill_RANK.csv or decode_RANK.csv");
  const double share = 1 / static_cast<double>(stages.size());
  for (double done = 0; const MindieStage& stage : stages) {
    StageImport(stage, source.stated, sink).Run(done, share);
    done += share;
  }
}

}  // namespace gs::hotspot
