// One task on its way to a stream. Every launch of a run, static or not, passes through here.
#pragma once

#include "gearshift/cpp/tracing.hpp"
#include "runtime/cancellation.hpp"
#include "runtime/staged_transfer.hpp"
#include "target/target.hpp"

namespace gs::lowering {

// It must not move, and all that its launch points to must stay as it is, until the stream is idle.
class Launcher {
 public:
  // Without a stream, the result is there at once.
  Launcher(const Node& node, const TaskDef& task, const gs_node* bound, const Stream* stream,
           const Cancellation& cancellation);

  // Its plan is the caller's to set.
  gs_launch& launch() { return launch_; }
  const Node& node() const { return *node_; }

  void SetWorkspace(gs_memory memory, size_t bytes) {
    launch_.workspace = memory;
    workspace_bytes_ = bytes;
  }

  void Run(const CallScope& scope = {}) {
    if (detour_ == nullptr) [[likely]] {
      scope.Begin(call_);
      Check(function_(&launch_));
    } else {
      detour_->run(*this);
    }
  }

  // For a replay, which sees to the beginning and the end of a staged transfer itself.
  StagedTransfer* staged() const { return detour_ ? detour_->staged.get() : nullptr; }
  void Submit() const;
  void NoteQueued() const {
    if (detour_ && detour_->leaves_work) detour_->stream->NoteQueued(call_);
  }

 private:
  // All that a plain call on the dispatching thread does without.
  struct Detour {
    void (*run)(Launcher& self);
    const Stream* stream;
    const Cancellation* cancellation;
    const gs_tracer* tracer;  // Null unless a profile is being taken.
    const RegisteredKernel* kernel;
    bool leaves_work;  // On the stream, when its launch returns.
    std::unique_ptr<StagedTransfer> staged;
    gs_site* site = nullptr;
    gs_span span{};
  };

  void CallKernel() const;

  static void CallUntraced(Launcher& self) { self.CallKernel(); }
  static void CallTraced(Launcher& self);
  static void Enqueue(Launcher& self);
  static void LaunchBetweenMarks(Launcher& self);

  // In the stream's order, on its thread.
  static gs_status* RunQueued(void* launcher);
  static gs_status* TellTracer(void* launcher);

  std::unique_ptr<Detour> detour_;
  gs_status* (*function_)(const gs_launch*);
  gs_launch launch_;
  size_t workspace_bytes_ = 0;
  const Node* node_;
  KernelCall call_;
};

// Calls run, which a profile then shows around its launches.
template <typename Run>
void TraceRun(const gs_observer* observer, const std::string& entry,
              std::span<const gs_tensor> inputs, const Run& run) {
  const gs_tracer* tracer = TracerOf(observer);
  if (tracer == nullptr) return run();
  tracer->model_ran(tracer, entry.c_str(), inputs.data(), inputs.size(), SpanOf(run));
}

}  // namespace gs::lowering
