#include "policies/packing.hpp"

#include <algorithm>
#include <functional>
#include <numeric>
#include <queue>
#include <tuple>
#include <utility>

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

std::vector<size_t> CountReplicas(const Layer& node, size_t most) {
  std::vector<size_t> replicas(node.experts, 1);
  const auto claim = [&](size_t expert) {
    const auto count = static_cast<double>(replicas[expert]);
    return std::tuple(-node.loads[expert] / count, count, expert);
  };
  using Claim = decltype(claim(0));
  std::priority_queue<Claim, std::vector<Claim>, std::greater<>> claims;
  for (size_t expert = 0; expert < node.experts; ++expert) claims.push(claim(expert));
  for (size_t used = node.experts; used < node.slot_count(); ++used) {
    const size_t expert = std::get<2>(claims.top());
    claims.pop();
    if (++replicas[expert] < most) claims.push(claim(expert));
  }
  return replicas;
}

RankContents PackNode(const Layer& node, bool allows_duplicates) {
  const std::vector<size_t> replicas =
      CountReplicas(node, allows_duplicates ? SIZE_MAX : node.ranks);
  const auto share = [&](int32_t expert) {
    return node.loads[expert] / static_cast<double>(replicas[expert]);
  };
  std::vector<int32_t> heaviest(node.experts);
  std::iota(heaviest.begin(), heaviest.end(), 0);
  std::ranges::sort(heaviest, {},
                    [&](int32_t expert) { return std::pair(-share(expert), expert); });

  RankContents contents(node.ranks);
  using OpenRank = std::pair<double, size_t>;  // Its load and its number.
  std::priority_queue<OpenRank, std::vector<OpenRank>, std::greater<>> open;
  for (size_t rank = 0; rank < node.ranks; ++rank) open.emplace(0, rank);
  std::vector<OpenRank> served;  // Those that hold the expert in hand, and still have room.
  const auto add = [&](OpenRank rank, int32_t expert) {
    contents[rank.second].push_back(expert);
    rank.first += share(expert);
    if (contents[rank.second].size() < node.slots) served.push_back(rank);
  };
  for (const int32_t expert : heaviest) {
    for (size_t left = replicas[expert]; left-- > 0;) {
      if (open.empty()) {
        const OpenRank rank = served.back();
        served.pop_back();
        add(rank, MakeWay(contents, expert, rank.second));
      } else {
        add(open.top(), expert);
        open.pop();
      }
      if (left > 0 && !allows_duplicates) continue;
      for (const OpenRank& rank : served) open.push(rank);
      served.clear();
    }
  }
  return contents;
}

}  // namespace

SlotExperts PackGreedily(const Layer& layer, const Grouping& grouping, bool allows_duplicates) {
  const size_t size = layer.group_size();
  SlotExperts experts;
  for (size_t node = 0; node < layer.nodes; ++node) {
    const auto groups = GroupsOn(layer, grouping, node);
    for (const std::vector<int32_t>& held : PackNode(layer.Node(groups), allows_duplicates)) {
      for (const int32_t local : held) {
        experts.push_back(static_cast<int32_t>(groups[local / size] * size + local % size));
      }
    }
  }
  return experts;
}

}  // namespace gs::hotspot
