// What is known about one label and stage.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "gearshift/cpp/expert_load.hpp"

namespace gs::hotspot {

// The measured shape, completed by the user's settings. Counts that nobody has told are 0.
struct ModelInfo {
  std::vector<uint32_t> dense_layers;  // Ascending.
  size_t total_layers = 0;             // The grid's rows: MoE, dense and surplus layers.
  size_t moe_layers = 0;
  size_t ranks = 0;    // Routed ranks.
  size_t experts = 0;  // A higher id in a placement is the shared expert.

  // For files that go by the model's layer numbers. Empty unless the source or the user gave them.
  LayerNumbering numbering;

  // The grid's row for each MoE layer.
  std::vector<uint32_t> MoeRows() const;
};

struct Dataset {
  std::string label;
  std::string stage;

  // If both are present they agree, but the placement may lack the load's draft row.
  std::optional<LoadShape> load;
  std::optional<Placement> placement;
  size_t windows = 0;

  // The paths that they were imported from.
  std::string load_source;
  std::string placement_source;

  ModelInfo info;

  // For messages: label 'default', stage decode.
  std::string Name() const;

  // True for load by slot whose experts nothing tells.
  bool IsUnplaced() const;

  // True if there is load, of all ranks, that counts the tokens of known experts.
  bool CanPlan() const;

  // By the placement; where there is none, slot i holds expert i modulo the expert count. It is -1
  // if the load is unplaced.
  int32_t ExpertInSlot(size_t layer, size_t slot) const;

  // The placement that the load was measured under, with a row for each of the load's layers: the
  // imported one, or for load by slot the contiguous one. Otherwise nothing.
  std::optional<Placement> PlacementInForce() const;
};

// The windows from begin up to, but without, end. By default, all of them.
struct WindowRange {
  static constexpr size_t kToLast = SIZE_MAX;
  size_t begin = 0;
  size_t end = kToLast;
};

// One row for each MoE layer.
struct LoadMatrix {
  size_t layers = 0;
  size_t columns = 0;
  std::vector<double> values;

  std::span<const double> Layer(size_t layer) const {
    return std::span(values).subspan(layer * columns, columns);
  }
};

}  // namespace gs::hotspot
