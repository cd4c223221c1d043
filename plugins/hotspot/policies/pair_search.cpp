#include "policies/pair_search.hpp"

#include <algorithm>
#include <utility>

#include "policies/packing.hpp"
#include "policies/share_order.hpp"

namespace gs::hotspot {
namespace {

class PairSearch {
 public:
  PairSearch(const Layer& layer, SearchContext& context)
      : layer_(layer),
        context_(context),
        order_(layer, CountReplicas(layer)),
        pairing_{SlotExperts(layer.slot_count()), std::vector<double>(layer.slot_count())},
        trial_(pairing_) {}

  SlotExperts Run(const Allowance& allowance) {
    PairUp(pairing_);
    Pairing best = pairing_;
    const size_t rounds = allowance.work / layer_.slot_count();
    for (size_t round = 0; round < rounds && best.peak > allowance.target; ++round) {
      context_.ThrowIfCancelled();
      const double left = 1 - static_cast<double>(round) / static_cast<double>(rounds);
      const double depth = best.peak * (kLastDepth + (kFirstDepth + layer_.barrier()) * left);
      TryRound(best.peak - depth, kHeat * depth * depth);
      if (pairing_.peak < best.peak - kLoadNoise) best = pairing_;
    }
    SlotExperts experts;
    for (size_t rank = 0; rank < layer_.ranks; ++rank) {
      experts.insert(experts.end(), {best.experts[Mirror(rank)], best.experts[rank]});
    }
    return experts;
  }

 private:
  // Ranks count as busy down to this fraction below the best peak.
  static constexpr double kFirstDepth = 0.03;
  static constexpr double kLastDepth = 0.002;
  static constexpr double kHeat = 0.5;

  // Rank i holds the replicas at i and at Mirror(i).
  struct Pairing {
    SlotExperts experts;
    std::vector<double> shares;
    size_t busiest = 0;
    double peak = 0;
  };

  size_t Mirror(size_t at) const { return layer_.slot_count() - 1 - at; }
  double LoadOf(const Pairing& pairing, size_t rank) const {
    return pairing.shares[rank] + pairing.shares[Mirror(rank)];
  }

  void PairUp(Pairing& pairing) const {
    size_t at = 0;
    for (const ShareOrder::Entry& entry : order_.entries()) {
      for (const size_t end = at + entry.replicas; at < end; ++at) {
        pairing.experts[at] = entry.expert;
        pairing.shares[at] = entry.share;
      }
    }
    SeparateTwins(pairing);
    pairing.peak = 0;
    pairing.busiest = 0;
    for (size_t rank = 0; rank < layer_.ranks; ++rank) {
      if (LoadOf(pairing, rank) <= pairing.peak) continue;
      pairing.peak = LoadOf(pairing, rank);
      pairing.busiest = rank;
    }
  }

  // The expert in the middle of the order may meet itself. Each such rank trades with the nearest
  // one that lacks it, and there are enough of those, as it has no more replicas than ranks.
  void SeparateTwins(Pairing& pairing) const {
    SlotExperts& experts = pairing.experts;
    const int32_t middle = experts[layer_.ranks];
    size_t other = layer_.ranks - 1;
    for (size_t rank = other; experts[rank] == middle && experts[Mirror(rank)] == middle; --rank) {
      while (experts[other] == middle || experts[Mirror(other)] == middle) --other;
      std::swap(experts[rank], experts[other]);
      std::swap(pairing.shares[rank], pairing.shares[other]);
    }
  }

  // Unlike the peak, this also rewards relieving one of several equally busy ranks.
  double Excess(const Pairing& pairing, double level) const {
    double sum = 0;
    for (size_t rank = 0; rank < layer_.ranks; ++rank) {
      const double excess = std::max(LoadOf(pairing, rank), level) - level;
      sum += excess * excess;
    }
    return sum;
  }

  int32_t PickTaker() {
    Random& random = context_.random();
    switch (random.Below(4)) {
      case 0: return pairing_.experts[Mirror(pairing_.busiest)];
      case 1:  // Splitting a light expert makes partners for the heavy ones.
        return pairing_.experts[random.Below(pairing_.busiest + 1)];
      default: return random.Pick(pairing_.experts);
    }
  }

  void TryRound(double level, double temperature) {
    Random& random = context_.random();
    const int32_t taker = PickTaker();
    int32_t giver = random.Pick(pairing_.experts);
    for (size_t tries = 0; tries < layer_.ranks && order_.Replicas(giver) == 1; ++tries) {
      giver = random.Pick(pairing_.experts);
    }
    if (giver == taker || order_.Replicas(giver) == 1 || order_.Replicas(taker) == layer_.ranks) {
      return;
    }
    order_.PassReplica(giver, taker);
    PairUp(trial_);
    if (Excess(trial_, level) <= Excess(pairing_, level) + temperature * random.Exponential()) {
      std::swap(pairing_, trial_);
    } else {
      order_.PassReplica(taker, giver);
    }
  }

  const Layer& layer_;
  SearchContext& context_;
  ShareOrder order_;
  Pairing pairing_;
  Pairing trial_;
};

}  // namespace

SlotExperts SearchPairs(const Layer& layer, const Allowance& allowance, SearchContext& context) {
  return PairSearch(layer, context).Run(allowance);
}

}  // namespace gs::hotspot
