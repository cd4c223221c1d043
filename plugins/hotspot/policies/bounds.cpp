#include "policies/bounds.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <utility>

#include "policies/measures.hpp"

namespace gs::hotspot {
namespace {

// The least load that the busiest rank of a flat layer can have, under one of its loads.
class PeakBound {
 public:
  // The layer may be one node of `whole`, all of whose ranks send to it.
  PeakBound(const Layer& layer, size_t index, const Layer& whole)
      : layer_(layer),
        loads_(layer.experts),
        needed_(layer.experts),
        least_(layer.experts),
        least_parts_(layer.ranks + 1) {
    const bool is_even = whole.dispatch.rule != GS_DISPATCH_MODULO && !whole.place_matters();
    const Dispatch dispatch = is_even ? Dispatch{} : whole.dispatch;
    for (size_t replicas = 1; replicas <= layer.ranks; ++replicas) {
      least_parts_[replicas] = dispatch.LeastPart(replicas, whole.ranks);
    }
    for (size_t expert = 0; expert < layer.experts; ++expert) {
      loads_[expert] = layer.load(expert, index);
    }
  }

  // Every limit that is ruled out is a bound, so bisection needs no proof that the test is
  // monotone.
  double Find() {
    constexpr double kPrecision = 1e-5;
    const double total = std::accumulate(loads_.begin(), loads_.end(), 0.0);
    double low = total / static_cast<double>(layer_.ranks);
    if (!RulesOut(low)) return low;
    for (double high = total; high - low > kPrecision * high;) {
      const double limit = std::min(2 * low, (low + high) / 2);
      (RulesOut(limit) ? low : high) = limit;
    }
    return low;
  }

 private:
  // Whether no plan keeps every rank within the limit. A replica must fit beside the lightest
  // companions that it could have, which tells how many replicas its expert needs. That leaves
  // fewer slots for splitting the companions, so the argument repeats with heavier ones.
  bool RulesOut(double limit) {
    constexpr int kRounds = 4;
    const auto ranks = static_cast<double>(layer_.ranks);
    const auto slots = static_cast<double>(layer_.slot_count());
    limit += kLoadNoise;
    std::ranges::fill(needed_, 1);
    double spare = slots - static_cast<double>(layer_.experts);
    for (int round = 0; round < kRounds; ++round) {
      const auto least_share = [&](size_t expert) {
        const auto most_replicas = static_cast<size_t>(std::min(ranks, needed_[expert] + spare));
        return loads_[expert] * least_parts_[most_replicas];
      };
      for (size_t expert = 0; expert < layer_.experts; ++expert)
        least_[expert] = least_share(expert);
      const auto last = least_.begin() + static_cast<ptrdiff_t>(layer_.slots - 1);
      std::ranges::partial_sort(least_, last + 1);
      const double lightest_rank = std::accumulate(least_.begin(), last + 1, 0.0);

      double used = 0;
      for (size_t expert = 0; expert < layer_.experts; ++expert) {
        // An expert is not its own companion.
        const double room = limit - lightest_rank + std::min(*last, least_share(expert));
        if (loads_[expert] > room * ranks) return true;
        if (loads_[expert] > room * needed_[expert])
          needed_[expert] = std::ceil(loads_[expert] / room);
        used += needed_[expert];
      }
      if (used > slots) return true;
      if (std::exchange(spare, slots - used) == slots - used) break;
    }
    return spare == 0 && layer_.slots == 2 && BestPairingExceeds(limit);
  }

  // With the replica counts settled, no pairing beats that of the heaviest with the lightest.
  bool BestPairingExceeds(double limit) const {
    std::vector<double> shares;
    for (size_t expert = 0; expert < layer_.experts; ++expert) {
      shares.insert(shares.end(), static_cast<size_t>(needed_[expert]),
                    loads_[expert] * least_parts_[static_cast<size_t>(needed_[expert])]);
    }
    std::ranges::sort(shares);
    for (size_t rank = 0; rank < layer_.ranks; ++rank) {
      if (shares[rank] + shares[shares.size() - 1 - rank] > limit) return true;
    }
    return false;
  }

  const Layer& layer_;
  std::vector<double> loads_;
  std::vector<double> needed_;  // Replicas of each expert.
  std::vector<double> least_;
  std::vector<double> least_parts_;  // Of an expert's load, by its replicas.
};

// For when the groupings are too many to list. The rule of the groups only takes plans away,
// and the heaviest group shares its node with others.
double BoundAnyGrouping(const Layer& layer) {
  const GroupLoads group_loads(layer);
  const auto companions = static_cast<ptrdiff_t>(layer.groups / layer.nodes - 1);
  double bound = 0;
  for (size_t i = 0; i < layer.load_count(); ++i) {
    std::vector<double> loads;
    loads.reserve(layer.groups);
    for (size_t group = 0; group < layer.groups; ++group) loads.push_back(group_loads.Of(group, i));
    std::ranges::sort(loads);
    const double node = std::accumulate(loads.begin(), loads.begin() + companions, loads.back());
    bound += layer.weights[i] * std::max(PeakBound(layer, i, layer).Find(),
                                         node / static_cast<double>(layer.node_ranks()));
  }
  return bound;
}

}  // namespace

std::vector<BoundedGrouping> BoundGroupings(const Layer& layer, std::vector<Grouping> groupings) {
  std::map<std::vector<size_t>, std::vector<double>> known;  // A node's bound under each load.
  std::vector<BoundedGrouping> bounded;
  for (Grouping& grouping : groupings) {
    std::vector<double> peaks(layer.load_count());
    for (size_t node = 0; node < layer.nodes; ++node) {
      const auto groups = GroupsOn(layer, grouping, node);
      std::vector<double>& bounds = known[{groups.begin(), groups.end()}];
      if (bounds.empty()) {
        const Layer part = layer.Node(groups);
        for (size_t i = 0; i < peaks.size(); ++i)
          bounds.push_back(PeakBound(part, i, layer).Find());
      }
      for (size_t i = 0; i < peaks.size(); ++i) peaks[i] = std::max(peaks[i], bounds[i]);
    }
    bounded.push_back({std::inner_product(peaks.begin(), peaks.end(), layer.weights.begin(), 0.0),
                       std::move(grouping)});
  }
  std::ranges::sort(bounded);
  return bounded;
}

// Merging loads saves time and keeps it a bound, since the peak of a mean is at most the mean of
// the peaks.
double LowerBound(const gs_layer_problem& problem) {
  if (std::ranges::max(LoadWeights(problem)) == 0) return 1;
  const Layer layer = Layer::From(problem, problem.node_count > 1 ? 4 : 16);
  const std::vector<BoundedGrouping> all = BoundGroupings(layer, AllGroupings(layer));
  return std::max(1.0, (all.empty() ? BoundAnyGrouping(layer) : all.front().bound) - kLoadNoise);
}

}  // namespace gs::hotspot
