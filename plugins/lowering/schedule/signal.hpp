// One step in the ordering of two streams.
#pragma once

#include <cstddef>

namespace gs::lowering {

struct Signal {
  enum class Action { kRecord, kWait };
  // An event orders two nodes. A notify hands a part of one node to another stream, or back.
  enum class Kind { kEvent, kNotify };

  Action action;
  size_t stream;  // A wait on the main stream blocks the dispatcher.
  Kind kind;
  size_t id;
};

}  // namespace gs::lowering
