// What an executor hands to its kernels: a run's arguments, and the hidden ones.
#pragma once

#include <cstdint>
#include <deque>
#include <mutex>
#include <span>
#include <vector>

#include "graph/graph.hpp"
#include "runtime/allocators.hpp"
#include "runtime/cancellation.hpp"

namespace gs::lowering {

class LateCompiler;

struct Feeds {
  std::deque<Stream> streams;
  Cancellation cancellation;
  std::span<const gs_tensor> inputs;
  gs_output_allocator outputs{};
  std::span<gs_output_buffer> buffers;  // None, or one for each output.
  gs_allocators load_allocators{};
  gs_allocators run_allocators{};
  const Device* accelerator = nullptr;
  std::timed_mutex* turn = nullptr;  // Set if the program has state.

  LateCompiler* late_compiler = nullptr;
  gs_executor_statistics statistics{};
  std::vector<L1Allocator*> l1_allocators;  // Those that Init made, for statistics and trimming.
  std::vector<L2Allocator*> l2_allocators;
};

// The value slot of one tensor.
struct Tensor : gs_tensor {
  size_t bytes = 0;
  uint64_t shape_version = 0;  // Grows whenever the shape may have changed.

  void SetShape(const gs_shape& new_shape) {
    if (shape_version > 0 && shape == new_shape) return;
    bytes = ByteSize(type, new_shape);
    shape = new_shape;
    ++shape_version;
  }
};

// Without memory, and with its shape if that is static.
inline Tensor TensorFor(const Value& value, uint32_t flags) {
  Tensor tensor{{value.type, flags | value.Flags(), {}, {}}};
  if (IsStatic(value.shape)) tensor.SetShape(value.shape);
  return tensor;
}

inline bool IsAlignedFor(const void* address, gs_type type) {
  return reinterpret_cast<uintptr_t>(address) % ElementBytes(type) == 0;
}

// True if the actual shape has the rank, and the sizes, that were known at load.
inline bool Fits(const gs_shape& actual, const gs_shape& known) {
  if (actual.rank != known.rank) return false;
  for (size_t axis = 0; axis < known.rank; ++axis) {
    if (known.sizes[axis] >= 0 && known.sizes[axis] != actual.sizes[axis]) return false;
  }
  return true;
}

inline bool Fits(const gs_shape& actual, const Value& known) {
  return known.any_rank || Fits(actual, known.shape);
}

}  // namespace gs::lowering
