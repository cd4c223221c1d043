// Ctrl-C and SIGTERM. The handler only passes them on, to a thread that can take its time.
#include "command/interrupts.hpp"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <utility>

#include "command/leftovers.hpp"
#include "gearshift/cpp/error.hpp"
#include "gearshift/cpp/exit_status.hpp"

namespace gs::framework {
namespace {

constexpr std::array kStopSignals = {SIGINT, SIGTERM};
constexpr int kGraceMilliseconds = 3000;

// The watcher hears a signal's number, or one of these.
constexpr char kWorkIsOver = 0;
constexpr char kTimeIsUp = 1;

// Set before the handler is. The pipe stays open, since another thread may be in the handler.
std::array<int, 2> news_pipe;
std::atomic<std::atomic<bool>*> cancelled_flag;
pid_t watched_process;

void Tell(char news) { [[maybe_unused]] const ssize_t bytes = write(news_pipe[1], &news, 1); }

[[noreturn]] void DieOf(int signal) {
  std::signal(signal, SIG_DFL);
  sigset_t only{};
  sigaddset(&only, signal);
  pthread_sigmask(SIG_UNBLOCK, &only, nullptr);
  raise(signal);
  _exit(kExitFailed);  // The first process of a container cannot signal itself.
}

void OnStopSignal(int signal) {
  if (getpid() != watched_process) DieOf(signal);  // A fork has the handler, but no watcher.
  const int saved_errno = errno;
  if (std::atomic<bool>* flag = cancelled_flag) *flag = true;
  Tell(static_cast<char>(signal));
  errno = saved_errno;
}

char AwaitNews(int milliseconds) {
  pollfd reader{news_pipe[0], POLLIN, 0};
  int ready = 0;
  while ((ready = poll(&reader, 1, milliseconds)) < 0 && errno == EINTR) {
  }
  char news = kTimeIsUp;
  return ready > 0 && read(reader.fd, &news, 1) == 1 ? news : kTimeIsUp;
}

// Not through the log, whose lock a thread that is stuck may hold.
void Say(std::string_view text) {
  [[maybe_unused]] const ssize_t bytes = write(STDERR_FILENO, text.data(), text.size());
}

void Watch() {
  const char first = AwaitNews(-1);
  if (first == kWorkIsOver || first == kTimeIsUp) return;
  if (first == SIGINT) Say("\nstopping; press Ctrl-C again to end at once\n");
  // Only a person means a second signal: `timeout` and others send theirs twice.
  char next = SIGTERM;
  while (next == SIGTERM) next = AwaitNews(kGraceMilliseconds);
  if (next == kWorkIsOver) return;
  EndChildProcesses();
  RemoveDrafts();
  if (next == SIGINT) DieOf(SIGINT);
  Say("error: the step did not stop by itself, and was interrupted\n");
  _exit(kExitFailed);
}

}  // namespace

InterruptHandler::InterruptHandler(Session& session) {
  if (pipe2(news_pipe.data(), O_CLOEXEC | O_NONBLOCK) != 0) {
    Fail(GS_IO_ERROR, "cannot make a pipe: ", std::strerror(errno));
  }
  // With a standard stream closed, the pipe would take its place.
  for (int& end : news_pipe) {
    const int low = std::exchange(end, fcntl(end, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
    close(low);
  }
  cancelled_flag = &session.cancelled;
  watched_process = getpid();
  watcher_ = std::thread(Watch);
  struct sigaction action{};
  action.sa_handler = OnStopSignal;
  action.sa_flags = SA_RESTART;
  for (const int signal : kStopSignals) sigaction(signal, &action, nullptr);
}

InterruptHandler::~InterruptHandler() {
  for (const int signal : kStopSignals) std::signal(signal, SIG_DFL);
  const bool was_interrupted = *cancelled_flag.exchange(nullptr);
  Tell(kWorkIsOver);
  watcher_.join();
  if (was_interrupted) EndChildProcesses();
}

}  // namespace gs::framework
