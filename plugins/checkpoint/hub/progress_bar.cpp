#include "hub/progress_bar.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "gearshift/io/printable.hpp"
#include "gearshift/steps/amounts.hpp"

namespace gs::checkpoint {
namespace {

constexpr size_t kLeastBytesToShow = size_t{1} << 20;

}  // namespace

ProgressBar::ProgressBar(Host host, const std::string& name, size_t done, size_t total)
    : name_(Printable(name)),
      at_first_(done),
      total_(total),
      is_shown_(total >= kLeastBytesToShow && isatty(STDERR_FILENO) != 0) {
  if (is_shown_ || total < kLeastBytesToShow) return;
  host.Log(GS_LOG_INFO, "downloading ", name, ", ", BytesText(total));
}

ProgressBar::~ProgressBar() {
  if (drawn_ != Clock::time_point()) std::fputc('\n', stderr);
}

void ProgressBar::Show(size_t done) {
  constexpr size_t kNameWidth = 26;
  constexpr size_t kBarWidth = 20;
  const Clock::time_point now = Clock::now();
  if (!is_shown_ || (done < total_ && now - drawn_ < std::chrono::milliseconds(100))) return;
  drawn_ = now;
  const double seconds = std::max(std::chrono::duration<double>(now - start_).count(), 1e-3);
  const double rate = static_cast<double>(done - std::min(done, at_first_)) / seconds;
  const std::string line =
      fmt::format("\r{:<{}} [{:<{}}] {:>3}% of {}, {}/s\x1b[K",
                  name_.substr(name_.size() - std::min(name_.size(), kNameWidth)), kNameWidth,
                  std::string(done * kBarWidth / total_, '='), kBarWidth, done * 100 / total_,
                  BytesText(total_), BytesText(static_cast<uint64_t>(rate)));
  std::fputs(line.c_str(), stderr);
}

}  // namespace gs::checkpoint
