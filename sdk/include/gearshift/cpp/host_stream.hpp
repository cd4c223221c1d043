// Streams and events for a backend whose work is done by the host's own threads.
#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <memory>
#include <thread>
#include <utility>
#include <vector>

#include "gearshift/backend.h"
#include "gearshift/cpp/error.hpp"
#include "gearshift/cpp/process.hpp"
#include "gearshift/cpp/sleepers.hpp"

namespace gs {

// A count that only grows, and that other threads can wait for.
class Progress {
 public:
  uint64_t value() const { return value_.load(); }

  void Advance() {
    ++value_;
    sleepers_.WakeAll();
  }

  void WaitFor(uint64_t target) {
    if (value() >= target) return;
    // Waking a sleeper takes longer than many kernels do. Yielding is no way to wait, since on a
    // busy machine it gives away a whole time slice.
    const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
    while (std::chrono::steady_clock::now() < deadline) {
      if (value() >= target) return;
    }
    sleepers_.SleepUntil([&] { return value() >= target; });
  }

 private:
  static constexpr std::chrono::microseconds kSpinTime{50};

  std::atomic<uint64_t> value_ = 0;
  Sleepers sleepers_;
};

// Records are numbered, so that one from an earlier run cannot satisfy a wait of this one.
class HostEvent {
 public:
  static HostEvent& From(gs_event* event) { return *reinterpret_cast<HostEvent*>(event); }

  gs_status* Synchronize() { return WaitFor(records_); }

 private:
  friend class HostStream;

  void Reach(const gs_status* failure) {
    failure_.reset(CopyOf(failure));
    reached_.Advance();
  }

  gs_status* WaitFor(uint64_t record) {
    reached_.WaitFor(record);
    return CopyOf(failure_.get());
  }

  static gs_status* CopyOf(const gs_status* status) {
    return status != nullptr ? gs_status_new(status->code, status->message) : nullptr;
  }

  uint64_t records_ = 0;
  Progress reached_;
  OwnedStatus failure_;
};

// An in-order queue on a thread that starts with the first work, and again in a forked child. After
// a failure it skips the work but keeps its events, so nobody is left waiting.
class HostStream {
 public:
  static HostStream& From(gs_stream* stream) { return *reinterpret_cast<HostStream*>(stream); }

  // work is plain data of up to kWorkBytes, and returns a gs_status*.
  template <typename Work>
  void Enqueue(const Work& work) {
    queue_.Get().Push([work](Queue& queue) {
      if (!queue.failure) queue.failure.reset(work());
    });
  }

  bool IsIdle() const {
    const Queue* queue = queue_.Find();
    return queue == nullptr || queue->done.value() == queue->queued.value();
  }

  void Record(HostEvent& event) {
    queue_.Get().Push([&event](Queue& queue) { event.Reach(queue.failure.get()); });
    ++event.records_;
  }

  void Wait(HostEvent& event) {
    queue_.Get().Push([&event, record = event.records_](Queue& queue) {
      OwnedStatus failure(event.WaitFor(record));
      if (!queue.failure) queue.failure = std::move(failure);
    });
  }

  gs_status* Synchronize() {
    Queue* queue = queue_.Find();
    if (queue == nullptr) return nullptr;
    queue->done.WaitFor(queue->queued.value());
    return queue->failure.release();
  }

  static constexpr size_t kWorkBytes = 240;

 private:
  // A longer branch holds up the dispatcher, and with it the main stream's work.
  static constexpr size_t kQueueLength = 1024;

  struct Queue {
    struct Item {
      alignas(std::max_align_t) std::byte step[kWorkBytes];
      void (*run)(const void* step, Queue& queue);
    };

    Queue() : items(kQueueLength), worker([this] { Serve(); }) {}
    ~Queue() {
      Push([](Queue& queue) { queue.stopping = true; });
      worker.join();
    }

    template <typename Step>
    void Push(const Step& step) {
      static_assert(std::is_trivially_copyable_v<Step> && sizeof(Step) <= kWorkBytes);
      const uint64_t position = queued.value();
      if (position >= kQueueLength) done.WaitFor(position - kQueueLength + 1);
      Item& item = items[position % kQueueLength];
      new (item.step) Step(step);
      item.run = [](const void* kept, Queue& queue) { (*static_cast<const Step*>(kept))(queue); };
      queued.Advance();
    }

    void Serve() {
      for (uint64_t position = 0; !stopping; ++position) {
        queued.WaitFor(position + 1);
        const Item& item = items[position % kQueueLength];
        item.run(item.step, *this);
        done.Advance();
      }
    }

    Progress queued;
    Progress done;
    std::vector<Item> items;
    OwnedStatus failure;  // The worker's, except while the stream is idle.
    bool stopping = false;
    std::thread worker;
  };

  PerProcess<Queue> queue_;
};

// Fills in a backend's stream and event functions. Its copies use HostStream::From(stream).
constexpr gs_backend WithHostStreams(gs_backend table) {
  table.create_stream = [](gs_device*, gs_stream** out) {
    return Guard([&] { *out = reinterpret_cast<gs_stream*>(new HostStream); });
  };
  table.destroy_stream = [](gs_stream* stream) { delete &HostStream::From(stream); };
  table.synchronize = [](gs_stream* stream) { return HostStream::From(stream).Synchronize(); };
  table.enqueue = [](gs_stream* stream, gs_status* (*function)(void*), void* context) {
    return Guard([&] { HostStream::From(stream).Enqueue([=] { return function(context); }); });
  };
  table.create_event = [](gs_device*, gs_event** out) {
    return Guard([&] { *out = reinterpret_cast<gs_event*>(new HostEvent); });
  };
  table.destroy_event = [](gs_event* event) { delete &HostEvent::From(event); };
  table.record_event = [](gs_stream* stream, gs_event* event) {
    return Guard([&] { HostStream::From(stream).Record(HostEvent::From(event)); });
  };
  table.wait_event = [](gs_stream* stream, gs_event* event) {
    return Guard([&] { HostStream::From(stream).Wait(HostEvent::From(event)); });
  };
  table.synchronize_event = [](gs_event* event) { return HostEvent::From(event).Synchronize(); };
  return table;
}

}  // namespace gs
