#include "policies/dispatch.hpp"

#include <algorithm>
#include <array>

#include "gearshift/cpp/error.hpp"

namespace gs::hotspot {
namespace {

constexpr std::array<std::string_view, 3> kRuleNames = {"even", "modulo", "nearest"};

// Counts the ranks that find a near replica into `senders`, and returns how many they are.
size_t SendToNearest(std::span<const size_t> holders, size_t node_ranks,
                     std::span<double> senders) {
  size_t served = 0;
  for (size_t first = 0, end = 0; first < holders.size(); first = end) {
    const size_t next_node = (holders[first] / node_ranks + 1) * node_ranks;
    size_t owners = 0;
    for (; end < holders.size() && holders[end] < next_node; ++end) {
      if (end > first && holders[end] == holders[end - 1]) continue;
      senders[end] = 1;
      ++owners;
    }
    if (end - first == holders.size()) return owners;
    senders[first] += static_cast<double>(node_ranks - owners);
    served += node_ranks;
  }
  return served;
}

}  // namespace

Dispatch Dispatch::Of(const gs_layer_problem& problem) {
  return {problem.dispatch, std::max<size_t>(problem.dispatch_node_count, 1)};
}

gs_dispatch_rule Dispatch::RuleNamed(std::string_view name) {
  const auto* found = std::ranges::find(kRuleNames, name);
  Require(found != kRuleNames.end(), "there is no dispatch rule '", name, "'");
  return static_cast<gs_dispatch_rule>(found - kRuleNames.begin());
}

std::string_view Dispatch::name() const { return kRuleNames.at(rule); }

std::string Dispatch::InWords() const {
  if (rule == GS_DISPATCH_EVEN) return "replicas share evenly";
  if (rule == GS_DISPATCH_MODULO) return "a rank sends to replica (rank mod copies)";
  return StrCat("a rank sends to its nearest replica, on ", nodes, nodes == 1 ? " node" : " nodes");
}

void Dispatch::Split(std::span<const size_t> holders, size_t ranks, std::span<double> parts) const {
  const size_t copies = holders.size();
  if (rule == GS_DISPATCH_EVEN || copies == 1) {
    std::ranges::fill(parts, 1 / static_cast<double>(copies));
    return;
  }
  std::ranges::fill(parts, 0);
  size_t undecided = 0;
  if (rule == GS_DISPATCH_NEAREST) {
    undecided = ranks - SendToNearest(holders, ranks / nodes, parts);
  } else {
    for (size_t copy = 0; copy < copies; ++copy) {
      const size_t senders = (ranks + copies - 1 - copy) / copies;
      parts[copy] = static_cast<double>(senders);
    }
  }
  const double for_each = static_cast<double>(undecided) / static_cast<double>(copies);
  for (double& part : parts) part = (part + for_each) / static_cast<double>(ranks);
}

double Dispatch::LeastPart(size_t replicas, size_t ranks) const {
  if (rule == GS_DISPATCH_MODULO) {
    const size_t senders = ranks / replicas;
    return static_cast<double>(senders) / static_cast<double>(ranks);
  }
  const bool may_be_shunned = rule == GS_DISPATCH_NEAREST && nodes > 1 && replicas > 2;
  return 1 / static_cast<double>(may_be_shunned ? ranks : replicas);
}

}  // namespace gs::hotspot
