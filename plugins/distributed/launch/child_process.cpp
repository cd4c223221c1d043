// A program that this process starts, listens to and waits for.
#include "launch/child_process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <system_error>

#include "gearshift/cpp/error.hpp"

namespace gs::distributed {
namespace {

constexpr int kListenMilliseconds = 10;
constexpr std::chrono::seconds kTimeToTidyUp{10};
constexpr int kCouldNotStart = 127;

[[noreturn]] void FailWithErrno(const char* action) {
  Fail(GS_IO_ERROR, "cannot ", action, ": ", std::generic_category().message(errno));
}

std::vector<char*> NullTerminated(const std::vector<std::string>& texts) {
  std::vector<char*> pointers(texts.size() + 1);
  for (size_t i = 0; i < texts.size(); ++i) pointers[i] = const_cast<char*>(texts[i].c_str());
  return pointers;
}

int ShellStatus(int status) {
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

void EndWith(pid_t parent) {
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  if (getppid() != parent) _exit(kCouldNotStart);
}

// Returns in a child, and stays behind to pass it one SIGTERM at most. A killed parent sends one
// for each of its threads, and at the second mpirun exits without removing its shared memory.
void ForkUnderKeeper() {
  sigset_t awaited{};
  sigset_t before{};
  sigaddset(&awaited, SIGTERM);
  sigaddset(&awaited, SIGCHLD);
  sigprocmask(SIG_BLOCK, &awaited, &before);
  std::signal(SIGCHLD, SIG_DFL);
  const pid_t keeper = getpid();
  const pid_t child = fork();
  if (child < 0) _exit(kCouldNotStart);
  if (child == 0) {
    sigprocmask(SIG_SETMASK, &before, nullptr);
    return EndWith(keeper);
  }
  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    if (sigwaitinfo(&awaited, nullptr) != SIGTERM) continue;
    kill(child, SIGTERM);
    sigdelset(&awaited, SIGTERM);
  }
  _exit(ShellStatus(status));
}

// Between fork and exec, so it allocates nothing.
[[noreturn]] void BecomeChild(pid_t parent, int output, int errors, char** command,
                              char** environment) {
  setpgid(0, 0);
  EndWith(parent);
  ForkUnderKeeper();
  dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  dup2(output, STDOUT_FILENO);
  dup2(errors, STDERR_FILENO);
  execve(command[0], command, environment);
  constexpr std::string_view kNotice = "the program could not be started\n";
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, kNotice.data(), kNotice.size());
  _exit(kCouldNotStart);
}

bool ReadIfReady(const pollfd& pipe, std::string& text) {
  if ((pipe.revents & POLLIN) == 0) return false;
  std::array<char, 16384> buffer;
  const ssize_t bytes = read(pipe.fd, buffer.data(), buffer.size());
  if (bytes > 0) text.append(buffer.data(), bytes);
  return bytes > 0;
}

}  // namespace

ChildProcess::Pipe::Pipe() {
  if (pipe2(ends_, O_CLOEXEC) != 0) FailWithErrno("make a pipe");
}

ChildProcess::Pipe::~Pipe() {
  for (const int end : ends_) close(end);
}

ChildProcess::ChildProcess(const std::vector<std::string>& command,
                           const std::vector<std::string>& environment) {
  std::vector<char*> words = NullTerminated(command);
  std::vector<char*> variables = NullTerminated(environment);
  const pid_t parent = getpid();
  id_ = fork();
  if (id_ < 0) FailWithErrno("start a process");
  if (id_ == 0) {
    BecomeChild(parent, output_.writer(), errors_.writer(), words.data(), variables.data());
  }
}

ChildProcess::~ChildProcess() {
  if (HasEnded(WNOHANG)) return;
  kill(id_, SIGTERM);
  const auto limit = std::chrono::steady_clock::now() + kTimeToTidyUp;
  std::string unheard;
  while (Listen(unheard, unheard) && std::chrono::steady_clock::now() < limit) unheard.clear();
  if (HasEnded(WNOHANG)) return;
  kill(-id_, SIGKILL);  // The keeper and the program.
  HasEnded(0);
}

bool ChildProcess::Listen(std::string& output, std::string& errors) {
  // Asked first, so that nothing can be printed between the last read and the end.
  const bool ended = HasEnded(WNOHANG);
  std::array<pollfd, 2> pipes{{{output_.reader(), POLLIN, 0}, {errors_.reader(), POLLIN, 0}}};
  poll(pipes.data(), pipes.size(), ended ? 0 : kListenMilliseconds);
  const bool had_output = ReadIfReady(pipes[0], output);
  const bool had_errors = ReadIfReady(pipes[1], errors);
  return !ended || had_output || had_errors;
}

bool ChildProcess::HasEnded(int wait_flags) {
  if (status_ >= 0) return true;
  int status = 0;
  const pid_t ended = waitpid(id_, &status, wait_flags);
  if (ended == id_) status_ = ShellStatus(status);
  // A program that ignores SIGCHLD never learns how its children end.
  if (ended < 0 && errno == ECHILD) status_ = 1;
  return status_ >= 0;
}

}  // namespace gs::distributed
