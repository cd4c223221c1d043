#include "runtime/launcher.hpp"

#include "target/fenced_launch.hpp"

namespace gs::lowering {
namespace {

gs_site* AddTraceSite(const gs_tracer* tracer, const TaskDef& task, const gs_node* bound) {
  const gs_site_info info{.struct_size = sizeof(info),
                          .node = bound,
                          .backend = task.device->backend_name().c_str(),
                          .variant = task.variant.c_str(),
                          .stream = task.stream,
                          .part_count = task.part_count};
  gs_site* site = nullptr;
  Check(tracer->add_site(tracer, &info, &site));
  return site;
}

}  // namespace

Launcher::Launcher(const Node& node, const TaskDef& task, const gs_node* bound,
                   const Stream* stream, const Cancellation& cancellation)
    : function_(task.kernel->launch),
      launch_(task.LaunchFor(bound)),
      node_(&node),
      call_{reinterpret_cast<const void*>(function_), "launch", bound} {
  if (stream != nullptr) launch_.stream = stream->get();
  const bool is_at_once = stream == nullptr || task.stream == kDefaultMainStreamId;
  const bool queues_itself =
      node.transfer != Transfer::kNone || !task.device->Has(GS_BACKEND_HOST_KERNELS);
  const gs_tracer* tracer = TracerOf(task.observer);
  const bool leaves_work = !is_at_once && queues_itself && node.transfer == Transfer::kNone;
  const bool is_direct = tracer == nullptr && (is_at_once || queues_itself);
  const bool is_staged = stream != nullptr && StagedTransfer::Suits(node.transfer, *stream);
  if (is_direct && !leaves_work && !is_staged && !task.kernel->is_fenced) return;

  const auto on_stream = queues_itself ? LaunchBetweenMarks : Enqueue;
  const auto indirect = is_at_once ? CallTraced : on_stream;
  detour_ = std::make_unique<Detour>(Detour{is_direct ? CallUntraced : indirect, stream,
                                            &cancellation, tracer, task.kernel, leaves_work});
  if (is_staged) detour_->staged = std::make_unique<StagedTransfer>(node.transfer, *bound, *stream);
  if (tracer != nullptr) detour_->site = AddTraceSite(tracer, task, bound);
}

void Launcher::CallKernel() const {
  const Detour& detour = *detour_;
  if (detour.kernel->is_fenced) return LaunchFenced(*detour.kernel, launch_, workspace_bytes_);
  if (detour.staged) detour.staged->Begin();
  Submit();
  if (detour.staged) detour.staged->End();
}

void Launcher::Submit() const {
  if (staged() != nullptr) return staged()->Queue();
  NoteQueued();
  Check(CallForNode("launch", launch_.node, function_, &launch_));
}

void Launcher::CallTraced(Launcher& self) {
  self.detour_->span = SpanOf([&] { self.CallKernel(); });
  TellTracer(&self);
}

// For a kernel that would otherwise occupy the dispatcher.
void Launcher::Enqueue(Launcher& self) {
  Detour& detour = *self.detour_;
  if (detour.tracer != nullptr) detour.span.thread = ThisThread();
  detour.stream->Enqueue(RunQueued, &self);
}

// Such a launch returns before its work has begun, so only the stream can tell the times.
void Launcher::LaunchBetweenMarks(Launcher& self) {
  Detour& detour = *self.detour_;
  detour.span.thread = ThisThread();
  detour.stream->MarkTime(&detour.span.begin_ns);
  self.CallKernel();
  detour.stream->MarkTime(&detour.span.end_ns);
  detour.stream->Defer(TellTracer, &self);
}

gs_status* Launcher::RunQueued(void* launcher) {
  const auto& self = *static_cast<const Launcher*>(launcher);
  Detour& detour = *self.detour_;
  return Guard([&] {
    if (detour.cancellation->happened()) Fail(GS_CANCELLED, "the run was cancelled");
    if (detour.tracer != nullptr) detour.span.begin_ns = NowNs();
    WithContext([&] { self.CallKernel(); }, *self.node_);
    if (detour.tracer == nullptr) return;
    detour.span.end_ns = NowNs();
    TellTracer(launcher);
  });
}

gs_status* Launcher::TellTracer(void* launcher) {
  const auto& self = *static_cast<const Launcher*>(launcher);
  const Detour& detour = *self.detour_;
  detour.tracer->kernel_ran(detour.tracer, detour.site, self.launch_.node, self.workspace_bytes_,
                            detour.span);
  return nullptr;
}

}  // namespace gs::lowering
