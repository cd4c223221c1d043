// The rules for load and placements.
#include "store/checks.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>

namespace gs::hotspot {
namespace {

void CheckCount(const char* owner, const char* noun, size_t count, size_t least, size_t most) {
  Require(count >= least && count <= most, owner, " has ", count, " ", noun, "; it may have ",
          least, " to ", most);
}

void CheckNumbering(const char* owner, const LayerNumbering& numbering, size_t layers) {
  const std::vector<uint32_t>& numbers = numbering.numbers;
  if (numbering.total != 0) {
    CheckCount(owner, "layers with the dense ones", numbering.total, layers, kMaxLayers);
  }
  if (numbers.empty()) return;
  Require(numbers.size() == layers, owner, " has ", layers, " layers, but ", numbers.size(),
          " layer numbers");
  Require(std::ranges::adjacent_find(numbers, std::greater_equal()) == numbers.end(), owner,
          " has layer numbers that do not ascend");
  const size_t end = numbering.total != 0 ? numbering.total : kMaxLayers;
  Require(numbers.back() < end, owner, " has layer number ", numbers.back(),
          ", which must be below ", end);
}

void RequireSame(const char* noun, size_t in_load, size_t in_placement) {
  Require(in_load == in_placement, "the load and the placement disagree: the load has ", in_load,
          " ", noun, " and the placement has ", in_placement);
}

void CheckLayersAgree(const LoadShape& load, const Placement& placement) {
  const bool lacks_only_draft =
      (load.flags & GS_LOAD_HAS_DRAFT) != 0 && placement.layers + 1 == load.layers;
  if (!lacks_only_draft) RequireSame("MoE layer(s)", load.layers, placement.layers);
  const auto [in_load, in_placement] =
      std::ranges::mismatch(load.numbering.numbers, placement.numbering.numbers);
  if (in_load != load.numbering.numbers.end() &&
      in_placement != placement.numbering.numbers.end()) {
    Fail(GS_INVALID_ARGUMENT, "the load and the placement disagree: the load has layer ", *in_load,
         " where the placement has layer ", *in_placement);
  }
}

}  // namespace

void CheckStage(std::string_view stage) {
  Require(stage == "prefill" || stage == "decode", "the stage '", stage,
          "' is neither prefill nor decode");
}

void CheckLabel(std::string_view label) {
  Require(label.size() <= kMaxLabelBytes, "the label has ", label.size(), " bytes; the limit is ",
          kMaxLabelBytes);
}

void CheckExtent(const gs_load_shape& shape) {
  CheckCount("the load", "MoE layers", shape.layer_count, 1, kMaxLayers);
  CheckCount("the load", "columns", shape.column_count, 1, GS_MAX_LOAD_CELLS / shape.layer_count);
  CheckCount("the load", "experts", shape.expert_count, 0, kMaxExperts);
  CheckCount("the load", "ranks", shape.rank_count, 0, kMaxRanks);
  CheckCount("the load", "shared ranks", shape.shared_rank_count, 0, kMaxRanks);
}

void CheckExtent(const gs_placement& placement) {
  CheckCount("the placement", "MoE layers", placement.layer_count, 1, kMaxLayers);
  CheckCount("the placement", "ranks", placement.rank_count, 1, kMaxRanks);
  CheckCount("the placement", "slots on a rank", placement.slots_per_rank, 1,
             GS_MAX_LOAD_CELLS / (placement.layer_count * placement.rank_count));
  CheckCount("the placement", "shared ranks", placement.shared_rank_count, 0, kMaxRanks);
}

void CheckShape(const LoadShape& shape) {
  CheckExtent(shape.view());
  CheckNumbering("the load", shape.numbering, shape.layers);
  const bool is_partial = (shape.flags & GS_LOAD_PARTIAL) != 0;
  constexpr uint32_t kSlotFlags = GS_LOAD_UNPLACED | GS_LOAD_MOVED;
  constexpr uint32_t kFlags = GS_LOAD_PARTIAL | GS_LOAD_HAS_DRAFT | GS_LOAD_TIMES | kSlotFlags;
  RequireSupport((shape.flags & ~kFlags) == 0, "the load has unknown flags: ", shape.flags);
  Require((shape.flags & kSlotFlags) == 0 || shape.kind == GS_COLUMNS_SLOTS,
          "only load by slot can be unplaced or moved");
  switch (shape.kind) {
    case GS_COLUMNS_EXPERTS:
      CheckCount("the load", "experts", shape.columns, 1, kMaxExperts);
      Require(shape.experts == 0 || shape.experts == shape.columns || is_partial, "the load has ",
              shape.columns, " columns for ", shape.experts, " experts");
      break;
    case GS_COLUMNS_SLOTS:
      RequireSupport(!shape.is_timed(), "times are by expert or by rank, not by slot");
      Require(shape.ranks == 0 || shape.columns % shape.ranks == 0, "the load's ", shape.columns,
              " slots do not divide among ", shape.ranks, " ranks");
      Require(shape.columns >= shape.experts || is_partial, "the load has ", shape.columns,
              " slots for ", shape.experts, " experts");
      break;
    case GS_COLUMNS_RANK_TIME:
      Require(shape.ranks == 0 || shape.ranks == shape.columns, "the load has ", shape.columns,
              " times in a layer for ", shape.ranks, " ranks");
      break;
    default: Fail(GS_UNSUPPORTED, "the load's columns are of the unknown kind ", shape.kind);
  }
}

void CheckPlacement(const Placement& placement) {
  CheckExtent(placement.view());
  CheckNumbering("the placement", placement.numbering, placement.layers);
  const size_t width = placement.ranks * placement.slots;
  Require(placement.experts.size() == placement.layers * width, "the placement has ",
          placement.experts.size(), " ids for ", placement.layers * width, " slots");
  for (size_t i = 0; i < placement.experts.size(); ++i) {
    const int32_t expert = placement.experts[i];
    Require(static_cast<size_t>(expert) <= kMaxExperts, "the placement has expert ", expert,
            " in MoE layer ", i / width, ", rank ", i % width / placement.slots,
            "; ids go from 0 to ", kMaxExperts);
  }
}

void CheckAgreement(const LoadShape& load, const Placement& placement) {
  Require(!load.is_timed(), "a trace's times cannot share a label and stage with a placement");
  size_t experts = load.experts;
  if (load.kind == GS_COLUMNS_EXPERTS) {
    experts = load.columns;
    // One id more is the shared expert.
    if (CountExperts(placement) > experts + 1) {
      RequireSame("expert(s)", experts, CountExperts(placement));
    }
  } else {
    if (load.ranks != 0) RequireSame("rank(s)", load.ranks, placement.ranks);
    RequireSame("slot(s) in a layer", load.columns, placement.ranks * placement.slots);
    if ((load.flags & GS_LOAD_PARTIAL) != 0) experts = 0;
  }
  CheckLayersAgree(load, placement);
  const std::string unplaced = DescribeUnplacedExpert(placement, experts);
  Require(unplaced.empty(), "the load and the placement disagree: the load has ", experts,
          " experts, but ", unplaced);
}

void AddCheckedWindow(std::span<const double> window, LoadMatrix& sums) {
  for (size_t i = 0; i < window.size(); ++i) {
    const double value = window[i];
    sums.values[i] += value;
    if (value >= 0 && sums.values[i] < kLoadLimit) continue;
    Fail(GS_INVALID_ARGUMENT,
         fmt::format("MoE layer {}, column {}: the load {} {}", i / sums.columns, i % sums.columns,
                     value,
                     value >= 0 ? "takes the cell's sum to 2^53 or beyond, which is the limit"
                                : "is negative or not a number"));
  }
}

std::string DescribeUnplacedExpert(const Placement& placement, size_t experts) {
  for (size_t layer = 0; layer < placement.layers; ++layer) {
    std::vector<bool> is_placed(experts);
    for (const int32_t expert : placement.Layer(layer)) {
      if (static_cast<size_t>(expert) < experts) is_placed[expert] = true;
    }
    const auto absent = std::find(is_placed.begin(), is_placed.end(), false);
    if (absent != is_placed.end()) {
      return StrCat("MoE layer ", layer, " of the placement has no slot for expert ",
                    absent - is_placed.begin());
    }
  }
  return "";
}

size_t CountExperts(const Placement& placement) {
  return static_cast<size_t>(std::ranges::max(placement.experts)) + 1;
}

}  // namespace gs::hotspot
