// Keeps a library's [control] calls one at a time, across all the hosts of a process.
#include "registry/control_turn.hpp"

#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>

#include "gearshift/cpp/error.hpp"
#include "gearshift/cpp/process.hpp"

namespace gs::framework {
namespace {

struct Turns {
  bool WouldWaitForItself(std::thread::id thread, std::string library) const {
    while (holder.contains(library)) {
      const std::thread::id other = holder.at(library);
      if (other == thread) return true;
      if (!awaited.contains(other)) return false;
      library = awaited.at(other);
    }
    return false;
  }

  std::mutex mutex;
  std::condition_variable ended;
  std::map<std::string, std::thread::id> holder;
  std::map<std::thread::id, std::string> awaited;
};

// A forked child starts afresh, since the threads that had turns are gone.
Turns& ProcessTurns() { return PerProcess<Turns>::Shared(); }

}  // namespace

ControlTurn::ControlTurn(std::string library) : library_(std::move(library)) {
  Turns& turns = ProcessTurns();
  const std::thread::id thread = std::this_thread::get_id();
  std::unique_lock lock(turns.mutex);
  if (turns.WouldWaitForItself(thread, library_)) {
    Fail(GS_FAILED_PRECONDITION, "it is acquired in a cycle, by its own create or one that it ",
         "waits for; acquire it after create has returned");
  }
  turns.awaited[thread] = library_;
  turns.ended.wait(lock, [&] { return !turns.holder.contains(library_); });
  turns.awaited.erase(thread);
  turns.holder[library_] = thread;
}

ControlTurn::~ControlTurn() {
  Turns& turns = ProcessTurns();
  const std::lock_guard lock(turns.mutex);
  turns.holder.erase(library_);
  turns.ended.notify_all();
}

}  // namespace gs::framework
