// Orders the items of a dependency graph.
#pragma once

#include <cstddef>
#include <functional>
#include <queue>
#include <utility>
#include <vector>

namespace gs::lowering {

// Item i comes after all of predecessors[i]. Among the items that are ready, the lowest rank goes
// first, then the lowest index. Items on or behind a cycle are left out.
template <typename Rank>
std::vector<size_t> TopologicalOrder(const std::vector<std::vector<size_t>>& predecessors,
                                     const Rank& rank) {
  using Candidate = std::pair<decltype(rank(size_t{})), size_t>;
  std::priority_queue<Candidate, std::vector<Candidate>, std::greater<>> ready;
  std::vector<std::vector<size_t>> successors(predecessors.size());
  std::vector<size_t> waiting(predecessors.size());
  for (size_t item = 0; item < predecessors.size(); ++item) {
    for (const size_t before : predecessors[item]) successors[before].push_back(item);
    waiting[item] = predecessors[item].size();
    if (waiting[item] == 0) ready.emplace(rank(item), item);
  }
  std::vector<size_t> order;
  while (!ready.empty()) {
    order.push_back(ready.top().second);
    ready.pop();
    for (const size_t after : successors[order.back()]) {
      if (--waiting[after] == 0) ready.emplace(rank(after), after);
    }
  }
  return order;
}

}  // namespace gs::lowering
