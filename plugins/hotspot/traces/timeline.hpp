// The few events of one rank's trace that tell how long its experts took. Times are in nanoseconds.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <limits>
#include <string_view>
#include <vector>

namespace gs::hotspot {

// Of the events that matter, in one trace. Each takes 8 to 24 bytes.
inline constexpr size_t kMaxTimelineEvents = size_t{1} << 25;
inline constexpr size_t kMaxLayersInPass = 4096;

// About 146 years, so that the difference of two times cannot overflow.
inline constexpr int64_t kMaxTraceNs = (int64_t{1} << 62) - 1;
inline constexpr int64_t kEndOfTrace = std::numeric_limits<int64_t>::max();
inline constexpr int64_t kNoConnection = -1;

// Events at the same instant count in this order.
enum class Role : uint8_t { kNone, kPrefillLayer, kDecodeLayer, kLaunch, kEndOfPass, kKernel };

Role RoleOf(std::string_view event_name);

// One forward pass, or as much of it as the trace holds.
struct Pass {
  bool prefill = false;
  bool first = false;  // So it may have begun before the trace did.
  std::vector<int64_t> layer_starts;
  int64_t end = kEndOfTrace;  // Just after its last instant.

  bool closed() const { return end != kEndOfTrace; }
  int64_t LayerEnd(size_t layer) const {
    return layer + 1 < layer_starts.size() ? layer_starts[layer + 1] : end;
  }
};

// Deques grow without the copy that would double a large trace's memory.
struct Timeline {
  struct Mark {
    int64_t time;
    Role role;  // A layer's start or an end of pass.
    auto operator<=>(const Mark&) const = default;
  };
  struct Kernel {
    int64_t time;
    int64_t duration;
    int64_t connection;
    auto operator<=>(const Kernel&) const = default;
  };
  // The profiler gives one connection id to a kernel and to the host's call that sent it.
  struct Call {
    int64_t connection;
    int64_t time;
    auto operator<=>(const Call&) const = default;
  };

  std::deque<Mark> marks;
  std::deque<int64_t> launches;
  std::deque<Call> calls;
  std::deque<Kernel> kernels;

  size_t size() const { return marks.size() + launches.size() + calls.size() + kernels.size(); }

  void AddHostEvent(Role role, int64_t time);
  void Sort();

  // After Sort. The passes cover all time, so some have no layers.
  void ForEachPass(const std::function<void(const Pass&)>& visit) const;
};

void RequireTimelineRoom(size_t events);

// Told what fraction of one trace has been read.
using TraceProgress = std::function<void(double)>;

}  // namespace gs::hotspot
