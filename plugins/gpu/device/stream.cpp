#include "device/stream.hpp"

#include <algorithm>
#include <utility>

#include "gearshift/cpp/tracing.hpp"

namespace {

gs_status* CopyOfFailure(const gs::OwnedStatus& failure) {
  return failure ? gs_status_new(failure->code, failure->message) : nullptr;
}

}  // namespace

gs_stream::gs_stream(gs_device& device)
    : device_(device), queue_(device.gpu.driver().NewQueue()), page_(device.gpu, *queue_) {}

gs_memory gs_stream::SlotFor(gs::gpu::Report report) {
  if (holds_later_work_ && !is_recording_) Settle();
  const gs_memory slot = page_.Place(report);
  is_open_ = true;
  std::vector<gs::gpu::Report>& reports = is_recording_ ? recorded_reports_ : open_.reports;
  // A node that takes several launches asks for its slot each time.
  if (reports.empty() || reports.back().offset != report.offset) reports.push_back(report);
  return slot;
}

void gs_stream::Enqueue(gs_status* (*function)(void*), void* context) {
  Defer(function, context);
  holds_later_work_ = true;
}

void gs_stream::Defer(gs_status* (*function)(void*), void* context) {
  open_.calls.push_back({function, context});
}

void gs_stream::MarkTime(int64_t* out_ns) {
  // Clocks drift apart, so they are compared again whenever that holds up no work.
  if (!clock_ || (!is_open_ && closed_.empty())) {
    if (!clock_) queue_->Mark(/*timed=*/false)->Wait();
    const int64_t now_ns = gs::NowNs();
    clock_ = std::make_shared<Clock>(Clock{now_ns, queue_->Mark(/*timed=*/true)});
  }
  Submit([&](gs::gpu::DriverQueue& queue) {
    open_.times.push_back({clock_, queue.Mark(/*timed=*/true), out_ns});
  });
}

void gs_stream::Record(gs_event& event) {
  gs_status_free(Synchronize(event));  // Its last record may never have been waited for.
  CloseBatch(&event);
  event.stream = this;
}

void gs_stream::Wait(gs_event& event) {
  if (event.stream == this) return;
  if (gs_status* failure = Synchronize(event)) {
    Settle();
    KeepFailure(failure);
  }
}

gs_status* gs_stream::Synchronize(gs_event& event) {
  while (event.stream != nullptr) event.stream->FinishOldestBatch();
  return CopyOfFailure(event.failure);
}

gs_status* gs_stream::Synchronize() {
  Settle();
  if (failure_) {
    KeepFailure(gs::Guard([&] {
      page_.Clear();
      queue_->Mark(/*timed=*/false)->Wait();
    }));
  }
  return failure_.release();
}

void gs_stream::Settle() noexcept {
  if (is_open_ || !open_.calls.empty()) KeepFailure(gs::Guard([&] { CloseBatch(nullptr); }));
  while (!closed_.empty()) FinishOldestBatch();
  holds_later_work_ = false;
}

void gs_stream::CloseBatch(gs_event* event) {
  Batch batch = std::exchange(open_, {});
  batch.event = event;
  if (!batch.reports.empty()) {
    const auto has_reports = [](const Batch& each) { return !each.reports.empty(); };
    while (std::ranges::any_of(closed_, has_reports)) FinishOldestBatch();
    page_.Fetch(batch.reports);
  }
  if (std::exchange(is_open_, false)) batch.end = queue_->Mark(/*timed=*/false);
  closed_.push_back(std::move(batch));
}

void gs_stream::FinishOldestBatch() noexcept {
  const Batch batch = std::move(closed_.front());
  closed_.pop_front();
  KeepFailure(gs::Guard([&] {
    if (batch.end) WaitFor(*batch.end);
    if (failure_) return;
    page_.Read(batch.reports);
    for (const TimeMark& time : batch.times) {
      *time.out_ns = time.clock->host_ns + time.marker->NsSince(*time.clock->marker);
    }
    for (const HostCall& call : batch.calls) gs::Check(call.function(call.context));
  }));
  if (batch.event == nullptr) return;
  batch.event->stream = nullptr;
  batch.event->failure.reset(CopyOfFailure(failure_));
}

void gs_stream::WaitFor(const gs::gpu::Marker& marker) const {
  // A stream that was never timed serves a load, and no run.
  if (!clock_ || tracer_ == nullptr || !GS_HAS(gs_tracer, tracer_, waited) ||
      tracer_->waited == nullptr)
    return marker.Wait();
  tracer_->waited(tracer_, gs::SpanOf([&] { marker.Wait(); }));
}

void gs_stream::KeepFailure(gs_status* status) noexcept {
  gs::OwnedStatus owned(status);
  if (!failure_) failure_ = std::move(owned);
}

void gs_stream::BeginRecording() {
  queue_->BeginRecording();
  is_recording_ = true;
}

std::unique_ptr<gs_recorded_work> gs_stream::EndRecording() {
  is_recording_ = false;
  auto recording = std::make_unique<gs_recorded_work>();
  recording->reports = std::exchange(recorded_reports_, {});
  recording->work = queue_->EndRecording();
  return recording;
}

void gs_stream::Replay(const gs_recorded_work& recording) {
  Submit([&](gs::gpu::DriverQueue& queue) {
    queue.Replay(*recording.work);
    open_.reports.insert(open_.reports.end(), recording.reports.begin(), recording.reports.end());
  });
}
