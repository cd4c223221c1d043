#include "policies/swap_search.hpp"

#include <algorithm>
#include <limits>
#include <optional>
#include <ranges>

#include "policies/layout.hpp"
#include "policies/packing.hpp"
#include "policies/share_order.hpp"

namespace gs::hotspot {
namespace {

class SwapSearch {
 public:
  SwapSearch(const Layer& layer, SearchContext& context)
      : layer_(layer),
        context_(context),
        layout_(layer, PackGreedily(layer)),
        order_(layer, CountReplicas(layer)) {}

  SlotExperts Run(const Allowance& allowance) {
    Settle();
    BestLayout best;
    best.Offer(layout_);
    while (best.imbalance > allowance.target && work_ < allowance.work) {
      const double left = 1 - static_cast<double>(work_) / static_cast<double>(allowance.work);
      // Early rounds may end much worse, to reach other replica counts; late ones hardly at all.
      const double gap = best.imbalance - allowance.target;
      const double heat = std::max(0.0, (left - 0.7) / 0.3);
      const double slack = (2 * gap + layer_.barrier()) * heat * heat + gap * left / 20;
      const double level = best.imbalance - gap * 0.3;
      TryRound(level, Excess(level) + slack * context_.random().Exponential() + kLoadNoise);
      if (peak_ < best.imbalance) best.Offer(layout_);
    }
    return best.experts;
  }

 private:
  static constexpr size_t kNoSlot = std::numeric_limits<size_t>::max();
  static constexpr size_t kWorkOfChange = 32;

  double LoadOf(size_t rank) const { return *layout_.Load(rank); }

  // Unlike the peak, this also rewards relieving one of several equally busy ranks.
  double Excess(double level) const {
    double sum = 0;
    for (size_t rank = 0; rank < layer_.ranks; ++rank) sum += std::max(LoadOf(rank), level) - level;
    return sum;
  }

  void TryRound(double level, double acceptable) {
    work_ += kWorkOfChange;
    const Change kick = context_.random().OneIn(4) ? PassReplica() : SwapAtRandom();
    if (!layout_.Allows(kick)) return;
    undo_.clear();
    // Otherwise the first swap would mostly just take the kick back.
    pinned_ = layout_.IsSwap(kick) ? kick.slot : kNoSlot;
    undo_.push_back(Apply(kick));
    Settle();
    if (Excess(level) <= acceptable) return;
    for (const Change& change : std::views::reverse(undo_)) Apply(change);
    Survey();
  }

  size_t SlotOnBusiest() { return busiest_ * layer_.slots + context_.random().Below(layer_.slots); }

  // Mostly with a slightly lighter expert, which hands the excess on to another rank.
  Change SwapAtRandom() {
    constexpr size_t kReach = 4;
    Random& random = context_.random();
    const size_t slot = SlotOnBusiest();
    const size_t position = order_.PositionOf(layout_.ExpertIn(slot));
    const size_t other = position == 0 || random.OneIn(4)
                             ? random.Below(layer_.experts)
                             : position - 1 - random.Below(std::min(position, kReach));
    return layout_.Swap(slot, random.Pick(layout_.SlotsOf(order_.entries()[other].expert)));
  }

  Change PassReplica() {
    Random& random = context_.random();
    size_t spare = random.Below(layer_.slot_count());
    for (size_t tries = 0; tries < layer_.slots && !layout_.IsSpare(spare); ++tries) {
      spare = random.Below(layer_.slot_count());
    }
    const size_t source = random.OneIn(2) ? SlotOnBusiest() : random.Below(layer_.slot_count());
    return {spare, layout_.ExpertIn(source), spare};
  }

  Change Apply(const Change& change) {
    work_ += kWorkOfChange;
    if (!layout_.IsSwap(change)) {
      order_.PassReplica(layout_.ExpertIn(change.refuge), change.expert);
      work_ += layer_.experts / 2;
    }
    return layout_.Apply(change);
  }

  void Survey() {
    busiest_ = 0;
    peak_ = trough_ = LoadOf(0);
    for (size_t rank = 1; rank < layer_.ranks; ++rank) {
      const double load = LoadOf(rank);
      trough_ = std::min(trough_, load);
      if (load > peak_) {
        peak_ = load;
        busiest_ = rank;
      }
    }
    work_ += layer_.ranks / 2;
  }

  void Settle() {
    Survey();
    while (const std::optional<Change> swap = FindBestSwap()) {
      context_.ThrowIfCancelled();
      undo_.push_back(Apply(*swap));
      Survey();
    }
  }

  // The one that leaves the busier of its two ranks lightest. Near balance, only the next few
  // lighter experts can help, which makes this much faster than trying every slot.
  std::optional<Change> FindBestSwap() {
    std::optional<Change> best;
    double to_beat = peak_ - kLoadNoise;
    for (size_t slot = busiest_ * layer_.slots; slot < (busiest_ + 1) * layer_.slots; ++slot) {
      if (slot == pinned_) continue;
      size_t position = order_.PositionOf(layout_.ExpertIn(slot));
      const double share = order_.entries()[position].share;
      while (position-- > 0) {
        ++work_;
        const ShareOrder::Entry& lighter = order_.entries()[position];
        const double shift = share - lighter.share;
        if (trough_ + shift >= to_beat) break;
        if (peak_ - shift >= to_beat) continue;
        work_ += lighter.replicas;
        for (const size_t other : layout_.SlotsOf(lighter.expert)) {
          const double result = std::max(peak_ - shift, LoadOf(layout_.RankOf(other)) + shift);
          if (result >= to_beat || !layout_.Allows(layout_.Swap(slot, other))) continue;
          best = layout_.Swap(slot, other);
          to_beat = result;
        }
      }
    }
    return best;
  }

  const Layer& layer_;
  SearchContext& context_;
  Layout layout_;
  ShareOrder order_;
  std::vector<Change> undo_;
  size_t pinned_ = kNoSlot;
  size_t work_ = 0;
  size_t busiest_ = 0;
  double peak_ = 0;
  double trough_ = 0;
};

}  // namespace

SlotExperts SearchSwaps(const Layer& layer, const Allowance& allowance, SearchContext& context) {
  return SwapSearch(layer, context).Run(allowance);
}

}  // namespace gs::hotspot
