// Keeps the runs of a model with state in the order of their acceptance.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <map>
#include <mutex>

#include "gearshift/memory.h"

namespace gs::hybrid {

// Thread-safe. It outlives its tickets.
class RunOrder {
 public:
  enum class Caller { kOwnThread, kWorker };

  // A place at the end of the line, until it is destroyed.
  class Ticket {
   public:
    Ticket(RunOrder& order, Caller caller);
    Ticket(const Ticket&) = delete;
    Ticket& operator=(const Ticket&) = delete;
    ~Ticket();

    // Whether a run before this one depends on a worker.
    bool IsBehindWorker() const;

    // Returns when all earlier tickets are gone, or throws CANCELLED. memory may be null.
    void AwaitTurn(const gs_run_memory* memory) const;

   private:
    RunOrder& order_;
    uint64_t number_;
  };

 private:
  std::mutex mutex_;  // Guards all below.
  std::condition_variable advanced_;
  uint64_t issued_ = 0;
  std::map<uint64_t, Caller> line_;  // By ticket number.
};

}  // namespace gs::hybrid
