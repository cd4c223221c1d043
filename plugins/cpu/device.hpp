// What a kernel runs on: an instruction set, the processor's caches and a pool of threads.
#pragma once

#include <algorithm>
#include <cstddef>

#include "backend/machine.hpp"
#include "backend/node_states.hpp"
#include "backend/thread_pool.hpp"
#include "gearshift/cpu.h"
#include "interval.hpp"
#include "simd/instruction_set.hpp"

namespace gs::cpu {

class Device : public gs_cpu_device {
 public:
  Device(size_t threads, InstructionSet instruction_set, const Caches& caches = DetectCaches())
      : gs_cpu_device{sizeof(gs_cpu_device), threads, &RunOnPool},
        instruction_set_(instruction_set),
        caches_(caches),
        pool_(threads) {}

  static Device& From(gs_device* handle) {
    return static_cast<Device&>(*reinterpret_cast<gs_cpu_device*>(handle));
  }
  gs_device* handle() { return reinterpret_cast<gs_device*>(static_cast<gs_cpu_device*>(this)); }

  InstructionSet instruction_set() const { return instruction_set_; }
  const Caches& caches() const { return caches_; }
  NodeStates& node_states() { return node_states_; }

  // Calls body(item, thread) for each item below item_count, on the terms of parallel_for. The body
  // must not throw. Sharing out costs about a microsecond; a single item costs nothing.
  template <typename Body>
  void ParallelFor(size_t item_count, const Body& body) {
    if (item_count == 1) return body(size_t{0}, size_t{0});
    const auto call = [](void* context, size_t item, size_t thread) {
      (*static_cast<const Body*>(context))(item, thread);
    };
    pool_.Run(item_count, call, const_cast<Body*>(&body));
  }

  // The same, but on the calling thread alone unless the work is worth sharing.
  template <typename Body>
  void ParallelForIf(bool worth_sharing, size_t item_count, const Body& body) {
    if (worth_sharing) return ParallelFor(item_count, body);
    for (size_t item = 0; item < item_count; ++item) body(item, size_t{0});
  }

  // Calls body(begin, end) for ranges that together cover [0, count). A grain is as many as are
  // worth another thread's while, which is a few microseconds of work. Ranges start at multiples
  // of it, and fewer than two grains stay on the calling thread.
  template <typename Body>
  void ParallelRanges(size_t count, size_t grain, const Body& body) {
    if (count == 0) return;
    if (thread_count == 1 || count / 2 < grain) return body(size_t{0}, count);
    grain = std::max<size_t>(grain, 1);
    const size_t ranges = std::min(DivideUp(count, grain), thread_count * kItemsPerThread);
    ParallelFor(ranges, [&](size_t index, size_t /*thread*/) {
      const Interval range = PartOf(count, grain, index, ranges);
      body(range.begin, range.end);
    });
  }

 private:
  static constexpr size_t kItemsPerThread = 4;  // Leaves something to steal from a slow thread.

  static void RunOnPool(gs_cpu_device* device, size_t item_count, ThreadPool::Body* body,
                        void* context) {
    static_cast<Device*>(device)->pool_.Run(item_count, body, context);
  }

  InstructionSet instruction_set_;
  Caches caches_;
  NodeStates node_states_;
  ThreadPool pool_;
};

}  // namespace gs::cpu
