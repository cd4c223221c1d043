// For those who tell a tracer what ran when.
#pragma once

#include <pthread.h>

#include <ctime>
#include <vector>

#include "gearshift/profile.h"

namespace gs {

// Null unless a profile is being taken.
inline const gs_tracer* TracerOf(const gs_observer* observer) {
  return observer != nullptr && GS_HAS(gs_observer, observer, tracer) ? observer->tracer : nullptr;
}

inline int64_t NowNs() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return int64_t{now.tv_sec} * 1'000'000'000 + now.tv_nsec;
}

inline uint64_t ThisThread() { return static_cast<uint64_t>(pthread_self()); }

// Calls work on this thread.
template <typename Work>
gs_span SpanOf(const Work& work) {
  const int64_t begin = NowNs();
  work();
  return {ThisThread(), begin, NowNs()};
}

// Calls work(expert_ns), which adds each expert's time there. Without a tracer, expert_ns is null.
template <typename Work>
void TraceExperts(const gs_tracer* tracer, size_t node_index, size_t expert_count,
                  const Work& work) {
  if (tracer == nullptr) return work(nullptr);
  std::vector<int64_t> expert_ns(expert_count);
  const gs_span span = SpanOf([&] { work(expert_ns.data()); });
  tracer->experts_ran(tracer, node_index, expert_ns.data(), expert_count, span);
}

}  // namespace gs
