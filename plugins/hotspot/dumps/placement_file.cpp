// Reads a placement in the format of MindIE and vLLM-Ascend, of SGLang, or of TensorRT-LLM.
#include "dumps/placement_file.hpp"

#include <algorithm>
#include <numeric>

#include "arrays/torch_file.hpp"
#include "dumps/json_file.hpp"
#include "dumps/placement_formats.hpp"
#include "dumps/text.hpp"

namespace gs::hotspot {
namespace {

// SGLang's rows for dense layers hold slot modulo expert count.
bool IsFillerRow(const Placement& placement, size_t layer) {
  const std::span<const int32_t> row = placement.Layer(layer);
  const size_t experts = static_cast<size_t>(std::ranges::max(row)) + 1;
  size_t slot = 0;
  return std::ranges::all_of(
      row, [&](int32_t expert) { return static_cast<size_t>(expert) == slot++ % experts; });
}

// For a load that does not number its layers: dense layers come first in most models, and
// otherwise they are the rows that nobody planned.
LayerNumbering InferSglangMoeRows(const Placement& all, size_t layers) {
  LayerNumbering planned{.numbers = {}, .total = all.layers};
  for (uint32_t layer = 0; layer < all.layers; ++layer) {
    if (!IsFillerRow(all, layer)) planned.numbers.push_back(layer);
  }
  if (planned.numbers.size() == layers) return planned;
  const size_t dense = all.layers - layers;
  Require(planned.numbers.empty() || planned.numbers.front() >= dense, "it has ", all.layers,
          " layers and the load has ", layers, " MoE layers, and neither tells which are dense");
  planned.numbers.resize(layers);
  std::iota(planned.numbers.begin(), planned.numbers.end(), dense);
  return planned;
}

Placement SglangMoeRows(const Placement& all, size_t layers, const LayerNumbering& numbering) {
  if (all.layers <= layers) return all;
  Placement kept = all;
  kept.layers = layers;
  kept.numbering = numbering.numbers.empty() ? InferSglangMoeRows(all, layers) : numbering;
  const size_t needed = std::max<size_t>(numbering.total, kept.numbering.numbers.back() + 1);
  Require(numbering.total == 0 ? all.layers >= needed : all.layers == needed, "it has ", all.layers,
          " layers, but the load's model has ", needed);
  kept.numbering.total = all.layers;
  kept.experts.clear();
  for (const uint32_t layer : kept.numbering.numbers) {
    kept.experts.insert(kept.experts.end(), all.Layer(layer).begin(), all.Layer(layer).end());
  }
  return kept;
}

void RequireSameLayerNumbers(const LayerNumbering& listed, const LayerNumbering& loaded) {
  const auto [ours, theirs] = std::ranges::mismatch(listed.numbers, loaded.numbers);
  if (ours != listed.numbers.end() && theirs != loaded.numbers.end()) {
    Fail(GS_INVALID_ARGUMENT, "it lists layer ", *ours, " where the load has layer ", *theirs);
  }
}

Placement OnRanks(Placement placement, bool tells_ranks, size_t ranks) {
  if (!tells_ranks) {
    Require(ranks > 0, "this format does not tell the number of ranks; give it with --ranks");
    Require(placement.slots % ranks == 0, "its ", placement.slots,
            " slots do not divide evenly among ", ranks, " ranks");
    placement.slots /= ranks;
    placement.ranks = ranks;
    return placement;
  }
  if (const size_t listed = placement.ranks + placement.shared_ranks;
      ranks > 0 && ranks <= listed) {
    if (ranks > placement.ranks) placement = WithSharedRanks(placement, listed - ranks);
  }
  Require(ranks == 0 || ranks == placement.ranks, "it places experts on ", placement.ranks,
          " ranks, not ", ranks);
  return placement;
}

}  // namespace

PlacementFile ReadPlacementFile(const std::string& path) {
  if (const std::string head = ReadHead(path); IsZip(head) || IsNpy(head))
    return ReadArrayPlacement(path, head);
  const std::string text = ReadText(path, JsonFile::kMaxBytes);
  // YAML may be written as JSON, so its key decides.
  if (text.find("initial_global_assignments") != std::string::npos) {
    return ReadYamlPlacement(path, text);
  }
  Require(HeadHasJsonKey(text, "layer_list") || HeadHasJsonKey(text, "moe_layer_count") ||
              HeadHasJsonKey(text, kSglangMapKey),
          path,
          ": this is no placement. Expected JSON with layer_list (MindIE, vLLM-Ascend) or "
          "physical_to_logical_map (SGLang), YAML with initial_global_assignments "
          "(TensorRT-LLM), or [layers, slots] in a .pt or .npy file");
  return ReadJsonPlacement(path);
}

Placement FitPlacement(const PlacementFile& file, size_t layers, const LayerNumbering& numbering,
                       size_t ranks) {
  const auto fit = [&] {
    const Placement rows = file.format == PlacementFile::Format::kSglang
                               ? SglangMoeRows(file.placement, layers, numbering)
                               : file.placement;
    Require(rows.layers == layers, "it has ", rows.layers, " MoE layers, but the load has ",
            layers);
    RequireSameLayerNumbers(rows.numbering, numbering);
    return OnRanks(rows, file.tells_ranks(), ranks);
  };
  return WithContext(fit, file.path);
}

Placement WithSharedRanks(const Placement& placement, size_t shared_ranks) {
  const size_t listed = placement.shared_ranks + placement.ranks;
  if (placement.slots != 1 || shared_ranks >= placement.shared_ranks) return placement;
  Placement moved = placement;
  moved.shared_ranks = shared_ranks;
  moved.ranks = listed - shared_ranks;
  moved.experts.clear();
  for (size_t layer = 0; layer < placement.layers; ++layer) {
    const std::span<const int32_t> row = placement.Layer(layer);
    moved.experts.insert(moved.experts.end(), placement.shared_ranks - shared_ranks, 0);
    moved.experts.insert(moved.experts.end(), row.begin(), row.end());
  }
  return moved;
}

}  // namespace gs::hotspot
