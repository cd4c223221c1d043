// SIGTERM and Ctrl-C, while the server runs. The host's handler would cancel every run at once.
#pragma once

namespace gs::serve {

// The handlers that it replaces come back with the end of the last one.
class StopSignals {
 public:
  StopSignals();
  StopSignals(const StopSignals&) = delete;
  StopSignals& operator=(const StopSignals&) = delete;
  ~StopSignals();

  // The first that came, or 0.
  int received() const;

  // Ctrl-C came after that. Only a person means a second signal: `timeout` sends its own twice.
  bool is_impatient() const;

  // One came from the parent. mpirun sends that when a rank has died, and SIGKILL a second later.
  bool is_from_parent() const;
};

}  // namespace gs::serve
