// A stand-in for lowering.compiler, for the failures and the delays that a real one cannot be asked
// for. Every model has the inputs x[N,S] and m[M,S], and one output that is a copy of x.
#pragma once

#include <atomic>
#include <functional>
#include <string>

#include "gearshift/cpp/host.hpp"

namespace gs::hybrid {

enum class Call { kOpen, kCompile, kLoad, kRun };

// The feature's `self`, which a test reaches by acquiring it.
struct StandIn {
  explicit StandIn(Host /*host*/) {}

  // Starts each call, and may block or fail it. subject is the program's name, or for kOpen the
  // options as "NAME=VALUE;". Set it while nothing runs.
  std::function<gs_status*(Call call, const std::string& subject)> before;

  std::atomic<int> live_objects = 0;  // Models, programs and executors.
};

}  // namespace gs::hybrid
