// Runtime kernels that provide streams, and order them.
#pragma once

#include <deque>
#include <vector>

#include "runtime/feeds.hpp"
#include "schedule/signal.hpp"

namespace gs::lowering {

class SplitStreams {
 public:
  static constexpr const char* kName = "SplitStreams";
  SplitStreams(Feeds& feeds, size_t count) : streams_(feeds.streams) {
    if (streams_.size() >= count) return;
    Fail(GS_FAILED_PRECONDITION, "the program needs ", count, " streams and has ", streams_.size());
  }
  Stream& output(size_t id) { return streams_[id]; }

 private:
  std::deque<Stream>& streams_;
};

class WaitForStream {
 public:
  static constexpr const char* kName = "WaitForStream";
  explicit WaitForStream(const Stream& stream) : stream_(stream) {}
  void Run() { stream_.Synchronize(); }

 private:
  const Stream& stream_;
};

// Events or notifies: one for each of the streams that will record them.
class CreateEvents {
 public:
  static constexpr const char* kName = "CreateEvents";
  CreateEvents(const Devices& devices, const std::vector<size_t>& streams) {
    for (const size_t stream : streams) events_.emplace_back(devices.OfStream(stream));
  }
  Event& output(size_t id) { return events_[id]; }

 private:
  std::deque<Event> events_;
};

class SendSignal {
 public:
  static constexpr const char* kName = "SendSignal";
  SendSignal(Signal signal, const Stream& stream, const Event& event)
      : signal_(signal), stream_(stream), event_(event) {}

  void Run() const {
    if (signal_.action == Signal::Action::kRecord) {
      stream_.Record(event_);
    } else if (signal_.stream == kDefaultMainStreamId) {
      event_.Synchronize();
    } else {
      stream_.Wait(event_);
    }
  }

 private:
  Signal signal_;
  const Stream& stream_;
  const Event& event_;
};

}  // namespace gs::lowering
