// Streams and events for a backend whose work is done by the host's own threads.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "gearshift/backend.h"
#include "gearshift/cpp/error.hpp"

namespace gs {

// A count that only grows, and that other threads can wait for.
class Progress {
 public:
  uint64_t value() const { return value_.load(); }

  void Advance() {
    ++value_;
    if (sleepers_.load() == 0) return;
    const std::lock_guard lock(mutex_);
    advanced_.notify_all();
  }

  void WaitFor(uint64_t target) {
    if (value() >= target) return;
    // Waking a sleeper takes longer than many kernels do. Yielding is no way to wait, since on a
    // busy machine it gives away a whole time slice.
    const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
    while (std::chrono::steady_clock::now() < deadline) {
      if (value() >= target) return;
    }
    std::unique_lock lock(mutex_);
    ++sleepers_;
    advanced_.wait(lock, [&] { return value() >= target; });
    --sleepers_;
  }

 private:
  static constexpr std::chrono::microseconds kSpinTime{50};

  std::atomic<uint64_t> value_ = 0;
  std::atomic<int> sleepers_ = 0;
  std::mutex mutex_;
  std::condition_variable advanced_;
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

// An in-order queue on a thread that starts with the first work. After a failure it skips the work
// but keeps its events, so nobody is left waiting.
class HostStream {
 public:
  HostStream() = default;
  HostStream(const HostStream&) = delete;
  HostStream& operator=(const HostStream&) = delete;
  ~HostStream() {
    if (!worker_.joinable()) return;
    Push([](HostStream& stream) { stream.stopping_ = true; });
    worker_.join();
  }

  static HostStream& From(gs_stream* stream) { return *reinterpret_cast<HostStream*>(stream); }

  // work is plain data of up to kWorkBytes, and returns a gs_status*.
  template <typename Work>
  void Enqueue(const Work& work) {
    Push([work](HostStream& stream) {
      if (!stream.failure_) stream.failure_.reset(work());
    });
  }

  bool IsIdle() const { return done_.value() == queued_.value(); }

  void Record(HostEvent& event) {
    Push([&event](HostStream& stream) { event.Reach(stream.failure_.get()); });
    ++event.records_;
  }

  void Wait(HostEvent& event) {
    Push([&event, record = event.records_](HostStream& stream) {
      OwnedStatus failure(event.WaitFor(record));
      if (!stream.failure_) stream.failure_ = std::move(failure);
    });
  }

  gs_status* Synchronize() {
    done_.WaitFor(queued_.value());
    return failure_.release();
  }

  static constexpr size_t kWorkBytes = 240;

 private:
  // A longer branch holds up the dispatcher, and with it the main stream's work.
  static constexpr size_t kQueueLength = 1024;

  struct Item {
    alignas(std::max_align_t) std::byte step[kWorkBytes];
    void (*run)(const void* step, HostStream& stream);
  };

  template <typename Step>
  void Push(const Step& step) {
    static_assert(std::is_trivially_copyable_v<Step> && sizeof(Step) <= kWorkBytes);
    if (!worker_.joinable()) {
      items_.resize(kQueueLength);
      worker_ = std::thread([this] { Serve(); });
    }
    const uint64_t position = queued_.value();
    if (position >= kQueueLength) done_.WaitFor(position - kQueueLength + 1);
    Item& item = items_[position % kQueueLength];
    new (item.step) Step(step);
    item.run = [](const void* kept, HostStream& stream) {
      (*static_cast<const Step*>(kept))(stream);
    };
    queued_.Advance();
  }

  void Serve() {
    for (uint64_t position = 0; !stopping_; ++position) {
      queued_.WaitFor(position + 1);
      const Item& item = items_[position % kQueueLength];
      item.run(item.step, *this);
      done_.Advance();
    }
  }

  std::vector<Item> items_;
  Progress queued_;
  Progress done_;
  OwnedStatus failure_;  // The worker's, except while the stream is idle.
  bool stopping_ = false;
  std::thread worker_;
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
