#include "policies/descent.hpp"

#include <algorithm>
#include <functional>
#include <limits>
#include <numeric>
#include <optional>
#include <utility>

namespace gs::hotspot {
namespace {

// The indexes from `first` on whose scores are positive and highest, at most `wanted` of them.
std::vector<size_t> Highest(size_t first, size_t count, size_t wanted, const auto& score) {
  std::vector<std::pair<double, size_t>> scored;
  scored.reserve(count);
  for (size_t index = first; index < first + count; ++index) {
    if (const double value = score(index); value > 0) scored.emplace_back(value, index);
  }
  std::vector<size_t> indexes(std::min(wanted, scored.size()));
  std::ranges::partial_sort(scored, scored.begin() + std::ssize(indexes), std::greater());
  for (size_t i = 0; i < indexes.size(); ++i) indexes[i] = scored[i].second;
  return indexes;
}

class Descent {
 public:
  Descent(Layout layout, Pressure& pressure, size_t max_moves)
      : layout_(std::move(layout)),
        layer_(layout_.layer()),
        pressure_(pressure),
        max_moves_(max_moves) {}

  const Layout& layout() const { return layout_; }
  size_t work() const { return work_; }

  // False if nothing helps.
  bool Step() {
    best_.reset();
    best_rate_ = kLeastGain;
    const auto pressure_on = [&](size_t rank) { return pressure_.On(layout_, rank); };
    for (const size_t rank : Highest(0, layer_.ranks, kRanksTried, pressure_on)) {
      Relieve(rank);
      if (!best_) continue;
      layout_.Apply(*best_);
      return true;
    }
    return false;
  }

 private:
  static constexpr size_t kRanksTried = 3;
  static constexpr size_t kExpertsSwapped = 16;
  // Passing a replica is slow to judge, so it is tried for fewer of a rank's experts.
  static constexpr size_t kExpertsPassed = 2;
  static constexpr double kPriceOfFreeChange = 0.5;
  static constexpr double kLeastGain = 1e-12;

  // A rank of the node in hand.
  struct Peer {
    double most_gain = 0;  // From any swap with the rank in hand.
    size_t rank = 0;
    size_t lightest = 0;  // Slots.
    size_t heaviest = 0;
    bool has_moves = false;

    auto operator<=>(const Peer&) const = default;
  };

  size_t moves_left() const { return max_moves_ - layout_.moves(); }

  double Heft(size_t slot) const {
    const double* share = layout_.Share(layout_.ExpertIn(slot));
    return std::inner_product(layer_.weights.begin(), layer_.weights.end(), share, 0.0);
  }

  void SurveyNodeOf(size_t pressed) {
    peers_.clear();
    spares_.clear();
    const size_t first = pressed - pressed % layer_.node_ranks();
    for (size_t rank = first; rank < first + layer_.node_ranks(); ++rank) {
      Peer peer{pressure_.MostGainBetween(layout_, pressed, rank), rank};
      double least = std::numeric_limits<double>::max();
      double most = -1;
      for (size_t slot = rank * layer_.slots; slot < (rank + 1) * layer_.slots; ++slot) {
        const double heft = Heft(slot);
        peer.lightest = heft < least ? slot : peer.lightest;
        peer.heaviest = heft > most ? slot : peer.heaviest;
        least = std::min(least, heft);
        most = std::max(most, heft);
        peer.has_moves |= layout_.IsMove(rank, layout_.ExpertIn(slot));
        if (layout_.IsSpare(slot)) spares_.push_back(slot);
      }
      peers_.push_back(peer);
    }
    work_ += peers_.size() * layer_.slots;
  }

  void Relieve(size_t rank) {
    SurveyNodeOf(rank);
    const std::vector<size_t> slots = Highest(
        rank * layer_.slots, layer_.slots, kExpertsSwapped,
        [&](size_t slot) { return pressure_.Slope(layout_, rank, layout_.ExpertIn(slot)); });
    // The last move is too little for most swaps, so it gets a wider choice of replicas.
    const size_t passed = moves_left() == 1 ? slots.size() : std::min(slots.size(), kExpertsPassed);
    for (const size_t slot : std::span(slots).first(passed)) {
      TryAddingReplica(layout_.ExpertIn(slot));
      if (layout_.IsSpare(slot)) TryGivingUp(slot);
    }

    // A rank that is as it began costs a move to change. With the best partners first, that rules
    // out most of the others.
    const bool has_moves = peers_[rank % layer_.node_ranks()].has_moves;
    std::ranges::sort(peers_, std::greater());
    for (const Peer& peer : peers_) {
      if (!Pays(peer.most_gain, int{!has_moves} + int{!peer.has_moves})) continue;
      for (const size_t slot : slots) TrySwaps(slot, peer.rank);
    }
  }

  void TrySwaps(size_t slot, size_t rank) {
    for (size_t other = rank * layer_.slots; other < (rank + 1) * layer_.slots; ++other) {
      const double gain = -pressure_.RiseBySwap(layout_, slot, other);
      if (!Pays(gain, 0)) continue;
      const Change swap = layout_.Swap(slot, other);
      if (Pays(gain, layout_.ExtraMoves(swap)) && layout_.Allows(swap)) Choose(swap, gain);
    }
    work_ += layer_.slots;
  }

  void TryAddingReplica(int32_t expert) {
    if (spares_.empty()) return;
    for (const size_t spare : spares_) TryPassing({spare, expert, spare});

    // The spare slots may all be on busy ranks, or on ranks that hold the expert already. Then the
    // lightest expert of another rank can make room, by taking the spare slot that is least needed.
    const size_t refuge = std::ranges::min(spares_, {}, [&](size_t slot) { return Heft(slot); });
    for (const Peer& peer : peers_) TryPassing({peer.lightest, expert, refuge});
  }

  // A light expert costs the slot's rank least, and a heavy one relieves a second rank too.
  void TryGivingUp(size_t spare) {
    for (const Peer& peer : peers_) {
      TryPassing({spare, layout_.ExpertIn(peer.lightest), spare});
      if (pressure_.On(layout_, peer.rank) == 0) continue;
      TryPassing({spare, layout_.ExpertIn(peer.heaviest), spare});
    }
  }

  void TryPassing(const Change& change) {
    const int moves = layout_.ExtraMoves(change);
    if (std::cmp_greater(moves, moves_left()) || !layout_.Allows(change)) return;
    const double gain = -pressure_.Rise(layout_, change);
    if (Pays(gain, moves)) Choose(change, gain);
    work_ += layout_.SlotsOf(change.expert).size() +
             layout_.SlotsOf(layout_.ExpertIn(change.refuge)).size();
  }

  double Price(int moves) const { return moves > 0 ? moves : kPriceOfFreeChange; }
  bool Pays(double gain, int moves) const {
    return gain > best_rate_ * Price(moves) && std::cmp_less_equal(moves, moves_left());
  }
  void Choose(const Change& change, double gain) {
    best_ = change;
    best_rate_ = gain / Price(layout_.ExtraMoves(change));
  }

  Layout layout_;
  const Layer& layer_;
  Pressure& pressure_;
  size_t max_moves_;
  size_t work_ = 0;
  std::vector<Peer> peers_;
  std::vector<size_t> spares_;  // Of the node in hand.
  std::optional<Change> best_;
  double best_rate_ = 0;  // Its gain for each move.
};

}  // namespace

void Descend(Layout layout, Pressure& pressure, size_t max_moves, const Allowance& allowance,
             SearchContext& context, BestLayout& best) {
  Descent descent(std::move(layout), pressure, max_moves);
  while (descent.work() < allowance.work && best.imbalance > allowance.target && descent.Step()) {
    context.ThrowIfCancelled();
    best.Offer(descent.layout());
  }
}

}  // namespace gs::hotspot
