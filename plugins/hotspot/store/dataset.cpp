// What follows from a dataset's shape.
#include "store/dataset.hpp"

#include <algorithm>

#include "gearshift/io/printable.hpp"

namespace gs::hotspot {

std::vector<uint32_t> ModelInfo::MoeRows() const {
  std::vector<uint32_t> rows;
  for (uint32_t row = 0; rows.size() < moe_layers; ++row) {
    if (!std::ranges::binary_search(dense_layers, row)) rows.push_back(row);
  }
  return rows;
}

std::string Dataset::Name() const {
  return StrCat("label '", Printable(label), "', stage ", stage);
}

bool Dataset::IsUnplaced() const {
  return load && (load->flags & GS_LOAD_UNPLACED) != 0 && !placement;
}

bool Dataset::CanPlan() const {
  return load && !load->is_timed() && (load->flags & (GS_LOAD_PARTIAL | GS_LOAD_MOVED)) == 0 &&
         !IsUnplaced();
}

int32_t Dataset::ExpertInSlot(size_t layer, size_t slot) const {
  if (placement && layer < placement->layers) return placement->Layer(layer)[slot];
  return IsUnplaced() ? -1 : static_cast<int32_t>(slot % info.experts);
}

std::optional<Placement> Dataset::PlacementInForce() const {
  Placement whole;
  if (placement) {
    whole = {.ranks = placement->ranks,
             .slots = placement->slots,
             .shared_ranks = placement->shared_ranks};
  } else if (load && load->kind == GS_COLUMNS_SLOTS && load->ranks > 0 && !IsUnplaced()) {
    whole = {.ranks = load->ranks,
             .slots = load->columns / load->ranks,
             .shared_ranks = load->shared_ranks};
  } else {
    return std::nullopt;
  }
  whole.layers = info.moe_layers;
  whole.numbering = info.numbering;
  for (size_t layer = 0; layer < whole.layers; ++layer) {
    for (size_t slot = 0; slot < whole.ranks * whole.slots; ++slot) {
      whole.experts.push_back(ExpertInSlot(layer, slot));
    }
  }
  return whole;
}

}  // namespace gs::hotspot
