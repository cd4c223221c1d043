// A second gearshift process, which runs plugin code that this one may not survive.
#include "registry/helper_process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>

#include "gearshift/cpp/error.hpp"
#include "registry/crash_report.hpp"

namespace gs::framework {
namespace {

constexpr int kNewsDescriptor = 3;

// Returns an errno, or 0.
int Spawn(Strings words, int news_pipe, bool silent, pid_t* out_id) {
  std::vector<char*> argv(words.size() + 1);
  std::ranges::transform(words, argv.begin(), [](std::string& word) { return word.data(); });
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, news_pipe, kNewsDescriptor);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDWR, 0);
  if (silent) posix_spawn_file_actions_adddup2(&actions, STDIN_FILENO, STDERR_FILENO);
  posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  const int error = posix_spawn(out_id, argv[0], &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  return error;
}

class Helper {
 public:
  Helper(const Strings& words, bool silent) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
      Fail(GS_IO_ERROR, "cannot make a pipe: ", std::strerror(errno));
    pipe_ = ends[0];
    const int error = Spawn(words, ends[1], silent, &id_);
    close(ends[1]);
    if (error == 0) return;
    close(pipe_);
    Fail(GS_IO_ERROR, "cannot start ", words[0], ": ", std::strerror(error));
  }

  ~Helper() {
    if (!HasEnded(WNOHANG)) kill(id_, SIGKILL);
    while (!HasEnded(0)) continue;
    close(pipe_);
  }

  Helper(const Helper&) = delete;
  Helper& operator=(const Helper&) = delete;

  // Waits a moment at most, and appends what has come. False once the helper is gone and all is
  // read.
  bool Listen(std::string& heard) {
    const bool ended = HasEnded(WNOHANG);
    pollfd ready{pipe_, POLLIN, 0};
    if (poll(&ready, 1, ended ? 0 : 20) <= 0) return !ended;
    std::array<char, 4096> buffer;
    const ssize_t bytes = read(pipe_, buffer.data(), buffer.size());
    if (bytes > 0) heard.append(buffer.data(), bytes);
    if (bytes <= 0 && !ended) usleep(100);  // The pipe closes just before the process ends.
    return bytes > 0 || !ended;
  }

  // As waitpid gives it. It stays 0 in a program that reaps all children, or ignores SIGCHLD.
  int status() const { return status_; }

 private:
  bool HasEnded(int wait_flags) {
    if (ended_) return true;
    const pid_t found = waitpid(id_, &status_, wait_flags);
    return ended_ = found == id_ || (found < 0 && errno != EINTR);
  }

  pid_t id_ = 0;
  int pipe_ = -1;
  int status_ = 0;
  bool ended_ = false;
};

Strings HelperWords(const gs_host& host, const HelperTask& task) {
  Strings words = {host.executable_path, std::string(task.role)};
  words.insert(words.end(), task.arguments.begin(), task.arguments.end());
  words.emplace_back("--");
  words.insert(words.end(), task.first_folders.begin(), task.first_folders.end());
  for (const char* const* folder = host.plugin_folders; *folder != nullptr; ++folder) {
    words.emplace_back(*folder);
  }
  return words;
}

}  // namespace

std::optional<std::string> RunHelper(const gs_host& host, const HelperTask& task,
                                     const std::function<void(News, const std::string&)>& hear) {
  using Clock = std::chrono::steady_clock;
  Helper helper(HelperWords(host, task), task.silent);
  Clock::time_point start = Clock::now();
  bool done = false;
  std::string heard;
  for (bool alive = true; alive;) {
    alive = helper.Listen(heard);
    if (host.is_cancelled(&host) != 0) Fail(GS_CANCELLED, "interrupted");
    for (size_t end = heard.find('\0'); end != std::string::npos; end = heard.find('\0')) {
      const auto news = static_cast<News>(heard[0]);
      if (news == News::kBegin || news == News::kNote) start = Clock::now();
      done = done || news == News::kDone;
      if (end > 0) hear(news, heard.substr(1, end - 1));
      heard.erase(0, end + 1);
    }
    if (alive && Clock::now() - start > task.time_limit) {
      return StrCat("hung for ", ShortNumber(task.time_limit.count()), " s");
    }
  }
  const int status = helper.status();
  if (WIFSIGNALED(status)) return std::string(DescribeSignal(WTERMSIG(status)));
  if (status != 0) return StrCat("ended the process with status ", WEXITSTATUS(status));
  if (!done) return "ended the process";
  return std::nullopt;
}

void BecomeHelper() {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  fcntl(kNewsDescriptor, F_SETFD, FD_CLOEXEC);
  constexpr rlimit kNoCoreFile{};
  setrlimit(RLIMIT_CORE, &kNoCoreFile);
}

void Tell(News news, std::string_view text) {
  const std::string record = StrCat(static_cast<char>(news), text, '\0');
  for (std::string_view rest = record; !rest.empty();) {
    const ssize_t written = write(kNewsDescriptor, rest.data(), rest.size());
    if (written < 0 && errno != EINTR) return;
    rest.remove_prefix(std::max<ssize_t>(written, 0));
  }
}

}  // namespace gs::framework
