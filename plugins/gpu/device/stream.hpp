// A stream of backend.h over a driver's queue. It has no thread: whoever waits for the device then
// does what was left for the host, so a step costs one wait and no hand-over.
#pragma once

#include <deque>

#include "device/reports.hpp"
#include "gearshift/profile.h"

struct gs_recorded_work {
  std::unique_ptr<gs::gpu::Recording> work;
  std::vector<gs::gpu::Report> reports;
};

struct gs_event {
  gs_stream* stream = nullptr;  // Until the record has been waited for.
  gs::OwnedStatus failure;
};

struct gs_stream {
 public:
  explicit gs_stream(gs_device& device);

  gs_device& device() const { return device_; }
  bool has_failed() const { return failure_ != nullptr; }

  // Calls work(queue), unless the stream has failed.
  template <typename Work>
  void Submit(const Work& work) {
    if (holds_later_work_ && !is_recording_) Settle();
    if (failure_ && !is_recording_) return;
    is_open_ = true;
    work(*queue_);
  }

  // It hears of each wait from now on. A stream serves one model, whose tracer outlasts it.
  void SetTracer(const gs_tracer* tracer) { tracer_ = tracer; }

  gs_memory SlotFor(gs::gpu::Report report);

  // Later work waits for a call that is enqueued, and not for one that is deferred.
  void Enqueue(gs_status* (*function)(void*), void* context);
  void Defer(gs_status* (*function)(void*), void* context);
  void MarkTime(int64_t* out_ns);

  void Record(gs_event& event);
  void Wait(gs_event& event);
  // These two give a status as backend.h has it.
  static gs_status* Synchronize(gs_event& event);
  gs_status* Synchronize();
  // Waits for all, and keeps a failure for Synchronize.
  void Settle() noexcept;

  void BeginRecording();
  std::unique_ptr<gs_recorded_work> EndRecording();
  void Replay(const gs_recorded_work& recording);

 private:
  // The device's clock and the host's, at one moment.
  struct Clock {
    int64_t host_ns;
    std::unique_ptr<gs::gpu::Marker> marker;
  };

  struct TimeMark {
    std::shared_ptr<Clock> clock;
    std::unique_ptr<gs::gpu::Marker> marker;
    int64_t* out_ns;
  };

  struct HostCall {
    gs_status* (*function)(void*);
    void* context;
  };

  // Work that one wait covers, and what the host does after it.
  struct Batch {
    std::unique_ptr<gs::gpu::Marker> end;  // Null if the device had nothing to do.
    std::vector<gs::gpu::Report> reports;
    std::vector<TimeMark> times;
    std::vector<HostCall> calls;
    gs_event* event = nullptr;
  };

  void CloseBatch(gs_event* event);
  void FinishOldestBatch() noexcept;
  void WaitFor(const gs::gpu::Marker& marker) const;
  void KeepFailure(gs_status* status) noexcept;

  gs_device& device_;
  std::unique_ptr<gs::gpu::DriverQueue> queue_;
  gs::gpu::ReportPage page_;
  std::deque<Batch> closed_;
  Batch open_;
  bool is_open_ = false;  // The device has work that no closed batch covers.
  bool holds_later_work_ = false;
  bool is_recording_ = false;
  std::vector<gs::gpu::Report> recorded_reports_;
  std::shared_ptr<Clock> clock_;
  const gs_tracer* tracer_ = nullptr;
  gs::OwnedStatus failure_;
};
