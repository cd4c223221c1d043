// Ctrl-C and SIGTERM, for the command. A library leaves signals to its program.
#pragma once

#include <thread>

#include "host.hpp"

namespace gs::framework {

// While it lives, the first signal cancels the session. A second one, or work that goes on for
// three seconds more, ends the process, without its children and its half-written files.
class InterruptHandler {
 public:
  explicit InterruptHandler(Session& session);
  ~InterruptHandler();
  InterruptHandler(const InterruptHandler&) = delete;
  InterruptHandler& operator=(const InterruptHandler&) = delete;

 private:
  std::thread watcher_;
};

}  // namespace gs::framework
