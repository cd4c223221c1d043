#include "plans/scoring.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "plans/layer_loads.hpp"
#include "policies/measures.hpp"

namespace gs::hotspot {

void Loads::WeighByTotals(size_t first) {
  weights.resize(count());
  const size_t cells = layers * experts;
  const std::span shares = std::span(weights).subspan(first);
  for (size_t load = first; double& share : shares) {
    const std::span counts = std::span(values).subspan(load++ * cells, cells);
    share = std::reduce(counts.begin(), counts.end());
  }
  const double whole = std::reduce(shares.begin(), shares.end());
  for (double& share : shares) share = whole > 0 ? share / whole : 0;
}

void RequireSound(const Loads& loads) {
  Require(loads.layers > 0 && loads.experts > 0 && !loads.values.empty(),
          "the load is empty: it has ", loads.layers, " layers of ", loads.experts, " experts");
  double weighed = 0;
  for (size_t load = 0; load < loads.count(); ++load) {
    const double weight = loads.weights.empty() ? 1 : loads.weights[load];
    Require(std::isfinite(weight) && weight >= 0, "load ", load, " has the weight ", weight);
    for (size_t layer = 0; layer < loads.layers; ++layer) {
      for (size_t expert = 0; const double value : loads.Row(load, layer)) {
        Require(std::isfinite(value) && value >= 0, "load ", load, ", layer ", layer, ": expert ",
                expert++, " has the load ", value);
        weighed += weight * value;
      }
    }
  }
  Require(weighed > 0, "the load is all zeros");
  Require(std::isfinite(weighed), "the load is too large to add up");
}

Score Score::Of(std::vector<std::optional<double>> layers) {
  Score score;
  double sum = 0;
  for (size_t layer = 0; layer < layers.size(); ++layer) {
    const std::optional<double> value = layers[layer];
    if (!value) continue;
    if (score.loaded_layers++ == 0 || *value > score.worst) {
      score.worst = *value;
      score.worst_layer = layer;
    }
    sum += *value;
  }
  if (score.loaded_layers > 0) score.mean = sum / static_cast<double>(score.loaded_layers);
  score.layers = std::move(layers);
  return score;
}

void RequireFit(const Placement& placement, size_t layers, size_t experts) {
  Require(placement.layers == layers, "the placement has ", placement.layers,
          " MoE layers, but the load has ", layers);
  Require(!placement.experts.empty(), "the placement has no slots");
  const auto [lowest, highest] = std::ranges::minmax(placement.experts);
  Require(lowest >= 0 && static_cast<size_t>(highest) + 1 == experts,
          "the placement holds experts ", lowest, " to ", highest, ", but the load has ", experts,
          " experts, 0 to ", experts - 1,
          static_cast<size_t>(highest) == experts
              ? "; a shared expert among the routed ones has no known load"
              : "");
  for (size_t layer = 0; layer < layers; ++layer) {
    std::vector<bool> is_held(experts);
    for (const int32_t expert : placement.Layer(layer)) is_held[expert] = true;
    const auto missing = std::find(is_held.begin(), is_held.end(), false);
    Require(missing == is_held.end(), "in MoE layer ", layer,
            " of the placement, no rank holds expert ", missing - is_held.begin());
  }
}

Score ScorePlacement(const Loads& loads, const Placement& placement, Dispatch dispatch) {
  RequireSound(loads);
  Require(placement.ranks % dispatch.nodes == 0, placement.ranks, " ranks do not divide into ",
          dispatch.nodes, " equal nodes");
  RequireFit(placement, loads.layers, loads.experts);
  std::vector<std::optional<double>> imbalances(loads.layers);
  for (size_t layer = 0; layer < loads.layers; ++layer) {
    const LayerLoads layer_loads(loads, layer);
    if (layer_loads.is_idle()) continue;
    imbalances[layer] = Imbalance(layer_loads.Problem(placement.ranks, placement.slots, dispatch),
                                  placement.Layer(layer));
  }
  return Score::Of(std::move(imbalances));
}

std::vector<double> LoadPerRank(const Loads& loads, const Placement& placement, Dispatch dispatch) {
  std::vector<double> all(loads.count() * loads.layers * placement.ranks);
  for (size_t layer = 0; layer < loads.layers; ++layer) {
    const SlotParts parts(placement.Layer(layer), placement.ranks, dispatch);
    for (size_t load = 0; load < loads.count(); ++load) {
      std::ranges::copy(parts.RankLoads(loads.Row(load, layer)),
                        &all[(load * loads.layers + layer) * placement.ranks]);
    }
  }
  return all;
}

Placement ContiguousPlacement(size_t layers, size_t experts, size_t ranks, size_t slots) {
  Placement placement{layers, ranks, slots, std::vector<int32_t>(layers * ranks * slots)};
  for (size_t cell = 0; cell < placement.experts.size(); ++cell) {
    placement.experts[cell] = static_cast<int32_t>(cell % (ranks * slots) % experts);
  }
  return placement;
}

}  // namespace gs::hotspot
