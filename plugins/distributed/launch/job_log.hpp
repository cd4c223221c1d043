// Sorts what mpirun and its ranks print on standard error.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "gearshift/cpp/host.hpp"

namespace gs::distributed {

// The ranks' log goes on to the host's as it arrives. Their errors, and all that mpirun says, are
// kept until it is known how the job has ended.
class JobLog {
 public:
  explicit JobLog(Host host) : host_(host) {}

  // Takes the whole lines out of text.
  void Take(std::string& text);

  // The ranks' errors, each one once. If they gave none, what else was printed.
  std::string Complaints() const;

 private:
  void AddLine(std::string_view line);

  Host host_;
  std::vector<std::string> errors_;
  std::optional<gs_log_level> level_;  // Of the message that the next line may continue.
  std::string other_;
};

}  // namespace gs::distributed
