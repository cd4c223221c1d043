// The process's threads, for a kernel of backend.cpu in any plugin.
#pragma once

#include <algorithm>

#include "gearshift/cpp/operator.hpp"
#include "gearshift/cpu.h"

namespace gs {

// Calls body(begin, end) for ranges of `grain` that together cover [0, count), side by side, and
// returns when all are done. A grain should be some microseconds of work. The body must not throw.
template <typename Body>
void ForEachRange(const Launch& launch, size_t count, size_t grain, const Body& body) {
  auto range = [&](size_t item) { body(item * grain, std::min(count, (item + 1) * grain)); };
  const auto call = [](void* context, size_t item, size_t /*thread*/) {
    (*static_cast<decltype(range)*>(context))(item);
  };
  auto* device = reinterpret_cast<gs_cpu_device*>(launch.device());
  device->parallel_for(device, (count + grain - 1) / grain, call, &range);
}

}  // namespace gs
