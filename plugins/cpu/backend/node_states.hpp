// What the few kernels with a memory, such as seeded generators, keep from one run to the next.
#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <mutex>

namespace gs::cpu {

// Thread-safe. A device serves one model, so each node's state lasts as long as that, and is the
// same on every gear.
class NodeStates {
 public:
  // The first call for a node makes its state from the arguments.
  template <typename State, typename... Arguments>
  State& Obtain(size_t node, const Arguments&... arguments) {
    const std::scoped_lock lock(mutex_);
    std::shared_ptr<void>& state = states_[node];
    if (!state) state = std::make_shared<State>(arguments...);
    return *static_cast<State*>(state.get());
  }

 private:
  std::mutex mutex_;
  std::map<size_t, std::shared_ptr<void>> states_;
};

}  // namespace gs::cpu
