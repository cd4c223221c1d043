// Where a host's messages go: to standard error through spdlog, or to an embedder's function.
#include "base/log.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/ansicolor_sink.h>

#include <algorithm>
#include <array>

#include "gearshift/io/printable.hpp"

namespace gs::framework {

// The logger stays out of spdlog's registry, which belongs to the embedding program.
Log::Log()
    : logger_(std::make_shared<spdlog::logger>(
          "gearshift", std::make_shared<spdlog::sinks::ansicolor_stderr_sink_mt>())) {
  logger_->set_pattern("%^%l:%$ %v");
  logger_->set_level(spdlog::level::debug);
}

void Log::SetVerbosity(int verbosity) {
  threshold_ = GS_LOG_INFO;
  if (verbosity > 0) threshold_ = GS_LOG_DEBUG;
  if (verbosity < 0) threshold_ = GS_LOG_ERROR;
}

void Log::Write(gs_log_level level, const std::string& message) const {
  static constexpr std::array kLevels = {spdlog::level::debug, spdlog::level::info,
                                         spdlog::level::warn, spdlog::level::err};
  level = std::clamp<gs_log_level>(level, GS_LOG_DEBUG, GS_LOG_ERROR);
  if (level < threshold_) return;
  const std::string shown = PrintableLines(message);
  if (callback_ != nullptr) {
    callback_(context_, level, shown.c_str());
  } else {
    logger_->log(kLevels[level], spdlog::string_view_t(shown));
  }
}

}  // namespace gs::framework
