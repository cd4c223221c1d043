#include "policies/descent.hpp"

#include <algorithm>
#include <optional>

namespace gs::hotspot {
namespace {

// Wide, since a move that relieves only the busiest rank is seldom the best use of it.
constexpr double kDescentBlur = 0.5;

// The best change that involves one rank, of those that there is work left to look at.
class Relief {
 public:
  Relief(Risk& risk, size_t rank, size_t work) : risk_(risk), layout_(risk.layout()) {
    const Layer& layer = layout_.layer();
    const size_t node_slots = layer.slot_count() / layer.nodes;
    const size_t first = rank / layer.node_ranks() * node_slots;
    for (size_t slot = rank * layer.slots; slot < (rank + 1) * layer.slots; ++slot) {
      const int32_t expert = layout_.ExpertIn(slot);
      for (size_t other = first; other < first + node_slots && risk.work() < work; ++other) {
        Consider(layout_.Swap(slot, other));
        if (layout_.IsSpare(other)) Consider({other, expert, other});
      }
    }
  }

  const std::optional<Change>& change() const { return change_; }

 private:
  void Consider(const Change& change) {
    constexpr double kLeastGain = 1e-6;
    if (!risk_.Allows(change)) return;
    const int moves = layout_.ExtraMoves(change);
    const double gain = -risk_.Rise(change) - risk_.aim().move_price * moves;
    const double merit = gain / std::max(0.5, static_cast<double>(moves));
    if (gain < kLeastGain || merit <= merit_) return;
    merit_ = merit;
    change_ = change;
  }

  Risk& risk_;
  const Layout& layout_;
  std::optional<Change> change_;
  double merit_ = 0;
};

}  // namespace

void Descend(Risk risk, size_t work, const SearchContext& context, BestLayout& best) {
  std::vector<bool> is_stuck(risk.layout().layer().ranks);
  risk.Focus(kDescentBlur);
  best.Offer(risk);
  while (risk.work() < work) {
    context.ThrowIfCancelled();
    std::optional<size_t> worst;
    for (size_t rank = 0; rank < is_stuck.size(); ++rank) {
      if (!is_stuck[rank] && risk.On(rank) > (worst ? risk.On(*worst) : 0)) worst = rank;
    }
    if (!worst) return;
    const std::optional<Change> change = Relief(risk, *worst, work).change();
    is_stuck[*worst] = true;
    if (!change) continue;
    risk.Apply(*change);
    for (const size_t rank : risk.layout().touched()) is_stuck[rank] = false;
    risk.Focus(kDescentBlur);
    best.Offer(risk);
  }
}

}  // namespace gs::hotspot
