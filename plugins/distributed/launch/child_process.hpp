// A program that this process starts, listens to and waits for. No shell is involved.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace gs::distributed {

class ChildProcess {
 public:
  // command[0] is the program's path, and the environment holds NAME=VALUE. The child has a process
  // group of its own, so Ctrl-C does not reach it, and gets SIGTERM if this thread ends first.
  ChildProcess(const std::vector<std::string>& command,
               const std::vector<std::string>& environment);
  // Ends a child that still runs: with SIGTERM, and some seconds later with SIGKILL.
  ~ChildProcess();
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;

  // Waits a moment at most, and appends what the child has printed. False once it has ended and
  // all is read.
  bool Listen(std::string& output, std::string& errors);

  // Once it has ended: its exit status, or 128 and the signal's number, as a shell has it.
  int status() const { return status_; }

 private:
  class Pipe {
   public:
    Pipe();
    ~Pipe();
    Pipe(const Pipe&) = delete;
    Pipe& operator=(const Pipe&) = delete;

    int reader() const { return ends_[0]; }
    int writer() const { return ends_[1]; }

   private:
    int ends_[2];
  };

  bool HasEnded(int wait_flags);

  Pipe output_;
  Pipe errors_;
  pid_t id_ = 0;
  int status_ = -1;
};

}  // namespace gs::distributed
