// The memory of a model's state, which all of its programs and executors share.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "graph/graph.hpp"
#include "target/devices.hpp"

namespace gs::lowering {

// Thread-safe. What it has allocated lasts as long as it does.
class StateStore {
 public:
  explicit StateStore(const Devices& devices) : devices_(devices) {}

  // The first call for a state allocates it, as zeros.
  gs_memory Obtain(const Value& state, const Device& device);

  // Held by a run, so that none sees what another has half done.
  std::timed_mutex& turn() { return turn_; }

 private:
  struct Block {
    const Device* device;
    size_t bytes;
    std::shared_ptr<void> handle;
  };

  const Devices& devices_;
  std::mutex mutex_;
  std::map<std::string, Block> blocks_;  // By the value's name.
  std::timed_mutex turn_;
};

}  // namespace gs::lowering
