#include "policies/packing.hpp"

#include <algorithm>
#include <functional>
#include <queue>
#include <ranges>
#include <tuple>
#include <utility>

#include "policies/share_order.hpp"

namespace gs::hotspot {
namespace {

using RankContents = std::vector<std::vector<int32_t>>;

bool Lists(const std::vector<int32_t>& experts, int32_t expert) {
  return std::ranges::find(experts, expert) != experts.end();
}

// For when every rank with room holds `expert` already. Some full rank does not, and it has an
// expert that `open` lacks, since it has more. That one makes way; it is returned.
int32_t MakeWay(RankContents& contents, int32_t expert, size_t open) {
  std::vector<int32_t>& full =
      *std::ranges::find_if(contents, [&](const auto& held) { return !Lists(held, expert); });
  const auto lightest = std::find_if(full.rbegin(), full.rend(),
                                     [&](int32_t other) { return !Lists(contents[open], other); });
  return std::exchange(*lightest, expert);
}

}  // namespace

std::vector<size_t> CountReplicas(const Layer& layer) {
  std::vector<size_t> replicas(layer.experts, 1);
  const auto claim = [&](size_t expert) {
    const auto count = static_cast<double>(replicas[expert]);
    return std::tuple(layer.loads[expert] / count, -count, expert);
  };
  std::priority_queue<decltype(claim(0))> claims;
  for (size_t expert = 0; expert < layer.experts; ++expert) claims.push(claim(expert));
  for (size_t used = layer.experts; used < layer.slot_count(); ++used) {
    const size_t expert = std::get<2>(claims.top());
    claims.pop();
    if (++replicas[expert] < layer.ranks) claims.push(claim(expert));
  }
  return replicas;
}

SlotExperts PackGreedily(const Layer& layer) {
  const ShareOrder order(layer, CountReplicas(layer));
  RankContents contents(layer.ranks);
  using OpenRank = std::pair<double, size_t>;  // Its load and its number.
  std::priority_queue<OpenRank, std::vector<OpenRank>, std::greater<>> open;
  for (size_t rank = 0; rank < layer.ranks; ++rank) open.emplace(0, rank);

  std::vector<OpenRank> served;  // Those that hold the expert in hand, and still have room.
  const auto add = [&](OpenRank rank, int32_t expert) {
    contents[rank.second].push_back(expert);
    rank.first += order.entries()[order.PositionOf(expert)].share;
    if (contents[rank.second].size() < layer.slots) served.push_back(rank);
  };
  for (const ShareOrder::Entry& entry : std::views::reverse(order.entries())) {
    for (size_t replica = 0; replica < entry.replicas; ++replica) {
      if (open.empty()) {
        const OpenRank rank = served.back();
        served.pop_back();
        add(rank, MakeWay(contents, entry.expert, rank.second));
      } else {
        add(open.top(), entry.expert);
        open.pop();
      }
    }
    for (const OpenRank& rank : served) open.push(rank);
    served.clear();
  }

  SlotExperts experts;
  for (const auto& held : contents) experts.insert(experts.end(), held.begin(), held.end());
  return experts;
}

}  // namespace gs::hotspot
