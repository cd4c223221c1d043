// Sorts what mpirun and its ranks print on standard error.
#include "launch/job_log.hpp"

#include <set>
#include <utility>

namespace gs::distributed {
namespace {

// The last one is the watchdog's, which cannot use the log.
constexpr std::pair<std::string_view, gs_log_level> kLogPrefixes[] = {
    {"debug: ", GS_LOG_DEBUG},
    {"info: ", GS_LOG_INFO},
    {"warning: ", GS_LOG_WARNING},
    {"error: ", GS_LOG_ERROR},
    {"gearshift: ", GS_LOG_ERROR}};

// A server runs for months, and its last errors are the ones that tell why it has ended.
constexpr size_t kMostErrors = 256;

// mpirun draws one above and below each of its messages.
constexpr std::string_view kRule = "----------";

// The two lines that it prints before the cause of any failure.
bool IsPreamble(std::string_view line) {
  return line.starts_with("Primary job ") || line.starts_with("a non-zero exit code. Per user");
}

void AppendLine(std::string& text, std::string_view line) {
  text.append(text.empty() ? "" : "\n").append(line);
}

}  // namespace

void JobLog::Take(std::string& text) {
  size_t start = 0;
  for (size_t end = text.find('\n'); end != std::string::npos; end = text.find('\n', start)) {
    AddLine(std::string_view(text).substr(start, end - start));
    start = end + 1;
  }
  text.erase(0, start);
}

void JobLog::AddLine(std::string_view line) {
  for (const auto& [prefix, level] : kLogPrefixes) {
    if (!line.starts_with(prefix)) continue;
    line.remove_prefix(prefix.size());
    level_ = level;
    if (level == GS_LOG_ERROR) {
      if (errors_.size() == kMostErrors) errors_.erase(errors_.begin());
      errors_.emplace_back(line);
    } else {
      host_.Log(level, line);
    }
    return;
  }
  if (line.starts_with(kRule)) {
    level_.reset();
  } else if (level_ && *level_ != GS_LOG_ERROR && line.starts_with(' ')) {
    host_.Log(*level_, line);
  } else if (!line.empty() && !IsPreamble(line)) {
    AppendLine(level_ == GS_LOG_ERROR ? errors_.back() : other_, line);
  }
}

std::string JobLog::Complaints() const {
  std::string text;
  std::set<std::string_view> seen;
  for (const std::string& error : errors_) {
    // When one rank fails, mpirun interrupts the others.
    if (!error.ends_with("interrupted") && seen.insert(error).second) AppendLine(text, error);
  }
  return text.empty() ? other_ : text;
}

}  // namespace gs::distributed
