// All that an operator needs of a device, whether OpenCL or CUDA drives it.
//
//   struct Scale {  // A kernel class, as in gearshift/cpp/operator.hpp.
//     Program* Prepare(const Launch& launch, size_t& /*workspace_bytes*/) const {
//       return ProgramFor(launch, {"scale.cl", "Scale", 256, {{"T", "float"}}});
//     }
//     void Run(const Launch& launch, Program* program) const {
//       const size_t count = ElementCount(launch.input(0).shape);
//       Queue(launch, program, {DivideUp(count, 256)}, {launch.input(0), launch.output(0), count});
//     }
//   };
//   const Family kScaling([](Kernels& kernels) { kernels.Add<Scale>("", {"Scale"}); });
#pragma once

#include <initializer_list>
#include <span>

#include "device/argument.hpp"
#include "device/limits.hpp"
#include "device/recipe.hpp"
#include "gearshift/cpp/operator.hpp"
#include "gearshift/draft/abilities.h"

namespace gs::gpu {

const Limits& LimitsOf(gs_device* device);
inline const Limits& LimitsOf(const Launch& launch) { return LimitsOf(launch.device()); }

// Equal recipes give one program, which lasts as long as the process and is built when it is first
// needed. Ask in Prepare, and keep it in the plan: a kernel's own members may hold no pointer.
class Program;
Program* ProgramFor(const Launch& launch, const Recipe& recipe);

// Queues one kernel, after all that is queued already. A node may queue any number. An empty grid
// does nothing.
void Queue(const Launch& launch, Program* program, Grid grid, std::span<const Argument> arguments);
inline void Queue(const Launch& launch, Program* program, Grid grid,
                  std::initializer_list<Argument> arguments) {
  Queue(launch, program, grid, std::span(arguments.begin(), arguments.size()));
}
void QueueCopy(const Launch& launch, gs_memory source, size_t bytes, gs_memory target);
void QueueFill(const Launch& launch, gs_memory target, size_t bytes, uint8_t value);

// For a parameter `GLOBAL Fault* fault`. If the kernel calls Report(fault, value, limit), the next
// wait fails with INVALID_ARGUMENT, the node's name and this literal, whose first {} stands for the
// value and second for the limit. The kernels that follow still run, so each must guard itself.
gs_memory FaultSlot(const Launch& launch, const char* message);

// For a parameter `GLOBAL uint* counts`: a zero for each expert, to which kernels add the tokens
// that chose it. The observer gets them at the next wait, also after a replay. Null if there is
// none.
gs_memory RoutingSlot(const Launch& launch, size_t expert_count, size_t sequence_length);

// For PackWeight, never for Run: it waits, so that the source can go.
void UploadNow(const Launch& launch, std::span<const std::byte> source, gs_memory target);

// The same for a part of a weight. If that is deferred, as with GS_WEIGHT_PACKED_IN_PARTS, it goes
// from the model's file through pinned memory, so the host never holds the whole.
void UploadWeight(const Launch& launch, size_t input, size_t offset, size_t bytes,
                  gs_memory target);

// Device memory for PackWeight, such as a weight's stored bytes on their way through a kernel that
// rearranges them. Its end waits for the stream.
class TemporaryBlock {
 public:
  TemporaryBlock(const Launch& launch, size_t bytes);
  TemporaryBlock(const TemporaryBlock&) = delete;
  TemporaryBlock& operator=(const TemporaryBlock&) = delete;
  ~TemporaryBlock();

  gs_memory memory() const { return {handle_, 0}; }

 private:
  gs_stream* stream_;
  void* handle_;
};

// The memory of an input or output that may be absent; the kernel then sees a null pointer.
inline gs_memory OptionalInput(Node node, size_t i) {
  return node.HasInput(i) ? node.input(i).memory : gs_memory{};
}
inline gs_memory OptionalOutput(Node node, size_t i) {
  return node.HasOutput(i) ? node.output(i).memory : gs_memory{};
}

class Kernels {
 public:
  Kernels(OperatorSet& set, const char* backend) : set_(set), backend_(backend) {}

  // A kernel is replayable unless it has kFlags of its own. Names must be string literals.
  template <typename Kernel>
  void Add(const char* domain, std::initializer_list<const char*> ops) {
    for (const char* op : ops) {
      if constexpr (requires { Kernel::kFlags; }) {
        set_.AddKernel<Kernel>(backend_, domain, op);
      } else {
        set_.AddKernel<Replayable<Kernel>>(backend_, domain, op);
      }
    }
  }

 private:
  template <typename Kernel>
  struct Replayable : Kernel {
    static constexpr uint64_t kFlags = GS_KERNEL_REPLAYABLE;
    Replayable(Node node, gs_device* device) : Kernel(Make(node, device)) {}

    static Kernel Make([[maybe_unused]] Node node, [[maybe_unused]] gs_device* device) {
      if constexpr (requires { Kernel{node, device}; }) {
        return Kernel{node, device};
      } else if constexpr (requires { Kernel{node}; }) {
        return Kernel{node};
      } else {
        return Kernel{};
      }
    }
  };

  OperatorSet& set_;
  const char* backend_;
};

// A constant of this type adds a file's kernels to both backends. Kernels for one operator are
// asked in the order in which they were added, so keep them in one family.
class Family {
 public:
  explicit Family(void (*add)(Kernels&)) noexcept : add_(add), next_(first_) { first_ = this; }

  static void AddAll(OperatorSet& set, const char* backend) {
    Kernels kernels(set, backend);
    for (const Family* each = first_; each != nullptr; each = each->next_) each->add_(kernels);
  }

 private:
  static inline const Family* first_ = nullptr;
  void (*add_)(Kernels&);
  const Family* next_;
};

}  // namespace gs::gpu
