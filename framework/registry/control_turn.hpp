// Keeps a library's [control] calls one at a time, across all the hosts of a process.
#pragma once

#include <string>

namespace gs::framework {

// Like a lock for each library, but one that throws where a lock would hang: when a plugin's
// create waits, directly or through other threads, for its own end.
class ControlTurn {
 public:
  explicit ControlTurn(std::string library);
  ~ControlTurn();
  ControlTurn(const ControlTurn&) = delete;
  ControlTurn& operator=(const ControlTurn&) = delete;

 private:
  std::string library_;
};

}  // namespace gs::framework
