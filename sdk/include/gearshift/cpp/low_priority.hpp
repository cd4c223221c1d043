// Work that can wait, beside runs that cannot.
#pragma once

#include <unistd.h>

#include <future>
#include <tuple>
#include <utility>

namespace gs {

// It gets about a tenth of a processor that others are using, and all of one that they are not. The
// thread is its own, since none can take its priority back. Threads that it starts inherit that.
template <typename Work>
auto StartAtLowPriority(Work work) {
  return std::async(std::launch::async, [own = std::move(work)] {
    constexpr int kNiceness = 10;
    std::ignore = nice(kNiceness);  // On Linux, it is the thread's.
    return own();
  });
}

}  // namespace gs
