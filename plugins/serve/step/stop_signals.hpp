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
};

}  // namespace gs::serve
