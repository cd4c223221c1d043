// All that a model's routers have chosen since the server started, in bounded memory.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "gearshift/cpp/host.hpp"
#include "gearshift/observer.h"

namespace gs::serve {

// Tokens by the node's index, and then by expert.
using RoutingCounts = std::map<size_t, std::vector<uint64_t>>;
void AddCounts(const RoutingCounts& more, RoutingCounts& sums);

struct RoutingWindow {
  RoutingCounts prefill;
  RoutingCounts decode;
  uint64_t choices = 0;
};

// A copy is cheap, since windows never change.
class LoadHistory {
 public:
  bool empty() const { return windows_.empty(); }

  // Beyond some number of windows, the two lightest neighbours become one.
  void Add(std::shared_ptr<const RoutingWindow> window);

  // Tells it all again, as to a recorder.
  void Replay(const gs_observer& observer, const std::function<void()>& end_window) const;

  // The content of a load store.
  std::string StoreBytes(Host host) const;

 private:
  std::vector<std::shared_ptr<const RoutingWindow>> windows_;
};

}  // namespace gs::serve
