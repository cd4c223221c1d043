#include "cpu_nodes.hpp"

#include <map>
#include <set>

namespace gs::lowering {

std::vector<CpuNode> FindCpuNodes(std::span<const std::unique_ptr<CompiledGraph>> entries,
                                  const Target& target) {
  std::vector<CpuNode> found;
  if (target.devices().accelerator() == nullptr) return found;
  std::set<std::string_view> seen;
  for (const auto& entry : entries) {
    for (const CompiledNode& compiled : entry->nodes()) {
      const Node& node = *compiled.node;
      const bool works = !compiled.result.GetTaskDefs().empty() || !node.bodies.empty();
      const bool is_on_cpu = target.devices().PlacementOf(node.stream) == Placement::kCpu;
      if (!works || !is_on_cpu || node.on_host || !seen.insert(node.name).second) continue;
      found.push_back({node.name, node.op,
                       target.WhyNotAccelerated(node, LoadTimeNode(entry->graph(), node).get()),
                       target.KeepsOnCpu(node)});
    }
  }
  return found;
}

std::string WarningAbout(std::span<const CpuNode> nodes, const Target& target) {
  constexpr size_t kMostKindsShown = 8;
  std::map<std::string, size_t> counts;
  for (const CpuNode& node : nodes) {
    if (!node.is_by_request) ++counts[StrCat(node.op, " (", node.reason, ')')];
  }
  if (counts.empty()) return "";
  std::string text = StrCat("these nodes run on the CPU, and not on backend ",
                            target.devices().accelerator()->backend_name());
  size_t shown = 0;
  for (const auto& [kind, count] : counts) {
    if (shown == kMostKindsShown) return text + "; and more, which the result's cpu_nodes lists";
    text += StrCat(shown++ == 0 ? ": " : "; ", count, ' ', kind);
  }
  return text;
}

}  // namespace gs::lowering
