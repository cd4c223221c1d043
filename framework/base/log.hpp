// Where a host's messages go: to standard error through spdlog, or to an embedder's function.
#pragma once

#include <memory>
#include <string>

#include "gearshift/host.h"

namespace spdlog {
class logger;
}

namespace gs::framework {

class Log {
 public:
  using Callback = void (*)(void* context, gs_log_level level, const char* message);

  Log();

  void Redirect(Callback callback, void* context) {
    callback_ = callback;
    context_ = context;
  }

  // Above 0 adds debug messages; below 0 leaves only errors.
  void SetVerbosity(int verbosity);

  void Write(gs_log_level level, const std::string& message) const;

 private:
  std::shared_ptr<spdlog::logger> logger_;
  gs_log_level threshold_ = GS_LOG_INFO;
  Callback callback_ = nullptr;
  void* context_ = nullptr;
};

}  // namespace gs::framework
