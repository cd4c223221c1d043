// The gears that a built graph gains while it runs.
#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <vector>

#include "executor_pool.hpp"
#include "shape_table.hpp"

namespace gs::hybrid {

// Each is a program of its own, on the weights and the state of the others.
struct AddedGear {
  std::vector<gs_shape> shapes;
  std::unique_ptr<ExecutorPool> pool;
  bool is_automatic = false;    // The shifter made it, and the shifter drops it.
  size_t own_weight_bytes = 0;  // Forms of weights that no earlier program needed.
  ShapeKey key = KeyOf(shapes);
  int32_t number = 0;
  mutable std::atomic<uint64_t> hits = 0;

  size_t Bytes() const { return own_weight_bytes + pool->EstimatedBytes(); }
};

// Thread-safe.
class AddedGears {
 public:
  // Of those that callers have added.
  static constexpr size_t kMaxCount = 16;

  explicit AddedGears(size_t declared_count) : next_number_(static_cast<int32_t>(declared_count)) {}

  // Null if none has these shapes. It counts as a use.
  std::shared_ptr<const AddedGear> Find(std::span<const gs_tensor> inputs);

  // If callers have added too many then, the one of theirs that has been unused for longest goes.
  void Add(const std::shared_ptr<AddedGear>& gear);

  // Runs that are under way keep it until they end.
  void DropAutomatic(ShapeKey key);

  // The last used first.
  std::vector<std::shared_ptr<const AddedGear>> All() const;

 private:
  std::atomic<bool> has_any_ = false;

  mutable ForkSafeMutex mutex_;  // Guards all below.
  std::vector<std::shared_ptr<const AddedGear>> gears_;
  int32_t next_number_;
};

}  // namespace gs::hybrid
