// A MindIE dump: each stage's load by slot, with the placement that was in force.
#include <algorithm>
#include <optional>

#include "dumps/folder_search.hpp"
#include "dumps/mindie_files.hpp"
#include "dumps/mindie_snapshots.hpp"
#include "dumps/placement_formats.hpp"
#include "dumps/readers.hpp"
#include "gearshift/io/files.hpp"

namespace gs::hotspot {
namespace {

class StageImport {
 public:
  StageImport(const MindieStage& stage, const LoadSink& sink) : stage_(stage), sink_(sink) {}

  void Run(double progress_from, double progress_span) {
    std::optional<PlacementFile> file;
    if (!stage_.placement_path.empty()) {
      file = ReadPlacementFile(stage_.placement_path);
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
    SnapshotStream snapshots(RoutedFiles(), stage_.config.layers, sink_);
    shape_.layers = snapshots.layers();
    shape_.ranks = snapshots.ranks();
    shape_.columns = snapshots.ranks() * snapshots.slots();
    WarnOfAssumedLayers();
    if (file) {
      UsePlacement(*file);
    } else {
      AssumePlacement();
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

  void WarnOfAssumedLayers() const {
    if (stage_.config_path.empty()) {
      sink_.Warn(folder_, ": there is no model_gen_config.json, so each ", stage_.name,
                 " file is read as one summed snapshot of ", shape_.layers, " layers");
    } else if (shape_.layers < stage_.config.layers) {
      sink_.Warn(stage_.config_path, ": num_moe_layers is ", stage_.config.layers, ", but the ",
                 stage_.name, " files have ", shape_.layers,
                 " rows; reading them as one snapshot of ", shape_.layers, " layers");
    }
  }

  void AssumePlacement() {
    const size_t experts = stage_.config.experts;
    const bool is_partial = stage_.is_one_of_many_ranks || shape_.columns < experts;
    shape_.experts = is_partial ? shape_.columns : experts;
    if (is_partial) shape_.flags |= GS_LOAD_PARTIAL;
    if (stage_.is_one_of_many_ranks) {
      const auto& [rank, path] = *stage_.rank_files.begin();
      sink_.Warn(path, ": this is rank ", rank,
                 " alone, a partial dump, with its slots numbered "
                 "from 0. It can be shown, but not planned from; import its folder for that");
    } else if (is_partial) {
      sink_.Warn(folder_, ": the ", stage_.name, " dump is partial: its config says ", experts,
                 " experts, but its ", shape_.ranks, " rank(s) have ", shape_.columns,
                 " slots. It can be shown, but not planned from");
    } else if (experts != 0 && shape_.columns > experts) {
      sink_.Warn(folder_, ": ", stage_.name, " has ", shape_.columns, " slots for ", experts,
                 " experts and no placement; assuming that slot i holds expert i modulo ", experts,
                 ". If not, put ", stage_.name, "_global_deployment.json beside the dump");
    }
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
    shape_.experts = stage_.config.experts != 0
                         ? stage_.config.experts
                         : static_cast<size_t>(std::ranges::max(placement.experts)) + 1;
    SendPlacement(placement);
  }

  void SendPlacement(const Placement& placement) const {
    WithContext([&] { sink_.SetPlacement(stage_.name, placement); }, stage_.placement_path);
  }

  const MindieStage& stage_;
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
  const double share = 1 / static_cast<double>(stages.size());
  for (double done = 0; const MindieStage& stage : stages) {
    StageImport(stage, sink).Run(done, share);
    done += share;
  }
}

}  // namespace gs::hotspot
