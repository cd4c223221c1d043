// The gears that a built graph gains while it runs.
#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <vector>

#include "executor_pool.hpp"

namespace gs::hybrid {

// Each is a program of its own, on the weights and the state of the others.
struct AddedGear {
  std::vector<gs_shape> shapes;
  std::shared_ptr<ExecutorPool> pool;
  int32_t number = 0;
};

// Thread-safe.
class AddedGears {
 public:
  static constexpr size_t kMaxCount = 16;

  explicit AddedGears(size_t declared_count) : next_number_(static_cast<int32_t>(declared_count)) {}

  // Null if none has these shapes. It counts as a use.
  std::shared_ptr<const AddedGear> Find(std::span<const gs_tensor> inputs);

  // If there are too many then, the one that has been unused for longest goes.
  void Add(std::vector<gs_shape> shapes, std::shared_ptr<ExecutorPool> pool);

  std::vector<std::shared_ptr<const AddedGear>> All() const;

 private:
  std::atomic<bool> has_any_ = false;

  mutable ForkSafeMutex mutex_;                          // Guards all below.
  std::vector<std::shared_ptr<const AddedGear>> gears_;  // The last used first.
  int32_t next_number_;
};

}  // namespace gs::hybrid
