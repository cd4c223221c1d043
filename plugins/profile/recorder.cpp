#include "recorder.hpp"

#include <unistd.h>

#include <fstream>

#include "attributes.hpp"
#include "gearshift/cpp/options.hpp"
#include "gearshift/cpp/tensor.hpp"
#include "gearshift/cpp/tracing.hpp"

namespace gs::profile {
namespace {

// CLOCK_MONOTONIC belongs to one boot of one machine, and a time namespace shifts it.
std::string ClockName() {
  std::string boot;
  std::getline(std::ifstream("/proc/sys/kernel/random/boot_id"), boot);
  if (boot.empty()) return "";
  char time_namespace[64] = {};
  const bool has_namespace =
      readlink("/proc/self/ns/time", time_namespace, sizeof(time_namespace) - 1) > 0;
  return has_namespace ? boot + time_namespace : boot;
}

uint64_t TotalBytes(const gs_tensor* const* tensors, size_t count) {
  uint64_t bytes = 0;
  for (const gs_tensor* tensor : std::span(tensors, count)) {
    if (tensor != nullptr) bytes += ByteSize(*tensor);
  }
  return bytes;
}

Recorder& RecorderOf(const gs_tracer* tracer) {
  return *static_cast<Recorder*>(const_cast<gs_tracer*>(tracer));
}

}  // namespace

template <auto kMember, typename... Arguments>
void Recorder::Hear(const gs_tracer* tracer, Arguments... arguments) {
  Recorder& self = RecorderOf(tracer);
  const std::lock_guard lock(self.mutex_);
  if (!self.failure_) self.failure_.reset(Guard([&] { (self.*kMember)(arguments...); }));
}

Recorder::Recorder(Host host, gs_options options)
    : gs_tracer{.struct_size = sizeof(gs_tracer),
                .add_site =
                    [](const gs_tracer* self, const gs_site_info* info, gs_site** out) {
                      return Guard([&] { *out = RecorderOf(self).AddSite(*info); });
                    },
                .kernel_ran = Hear<&Recorder::KernelRan>,
                .model_ran = Hear<&Recorder::ModelRan>,
                .experts_ran = Hear<&Recorder::ExpertsRan>,
                .waited = Hear<&Recorder::Waited>},
      max_events_(NumberOption<size_t>(options, "max_events")),
      details_(host, options),
      record_{.clock_name = ClockName(), .mark_ns = NowNs()} {
  // Growing would copy them in the middle of a run. Pages that no event reaches cost nothing.
  record_.events.reserve(max_events_ + max_events_ / 8);
}

void Recorder::Mark() {
  const std::lock_guard lock(mutex_);
  record_.mark_ns = NowNs();
}

RankRecord Recorder::Snapshot() const {
  const std::lock_guard lock(mutex_);
  if (failure_) Fail(failure_->code, "the profile is incomplete: ", failure_->message);
  return record_;
}

// Gears and executors launch the same nodes, and so share their sites.
gs_site* Recorder::AddSite(const gs_site_info& info) {
  const std::lock_guard lock(mutex_);
  const Details& details = details_.For(info.backend);
  record_.reports.try_emplace(info.backend, details.report);
  const Site site{.node = Shortened(info.node->name),
                  .op = Shortened(info.node->op),
                  .backend = info.backend,
                  .variant = info.variant,
                  .stream = info.stream,
                  .part_count = std::max<size_t>(info.part_count, 1),
                  .attributes = details.attributes ? AttributesText(*info.node) : "",
                  .has_traffic = details.memory};
  if (const auto known = sites_.find(site); known != sites_.end()) return &known->second;
  const gs_site handle{static_cast<uint32_t>(record_.sites.size()), site.has_traffic,
                       site.part_count};
  record_.site_totals.resize(handle.index + 1);
  record_.sites.push_back(site);
  return &sites_.emplace(site, handle).first->second;
}

// What was under way when the limit was reached is still kept, so that no kernel loses its run.
bool Recorder::HasRoomFor(const gs_span& span) {
  if (full_since_ns_ == kNever && record_.events.size() >= max_events_) {
    full_since_ns_ = record_.events.back().span.end_ns;
  }
  const bool has_room = span.begin_ns < full_since_ns_;
  if (!has_room) ++record_.dropped_events;
  return has_room;
}

void Recorder::KernelRan(const gs_site* site, const gs_node* node, size_t workspace_bytes,
                         gs_span span) {
  Event event{.kind = Event::Kind::kKernel, .subject = site->index, .span = span};
  if (site->has_traffic) {
    event.traffic = {TotalBytes(node->inputs, node->input_count) / site->part_count,
                     TotalBytes(node->outputs, node->output_count) / site->part_count};
    event.workspace_bytes = workspace_bytes;
  }
  record_.site_totals[site->index] += {1, event.ns(), event.traffic};
  if (HasRoomFor(span)) record_.events.push_back(event);
}

void Recorder::ModelRan(const char* entry, const gs_tensor* inputs, size_t input_count,
                        gs_span span) {
  record_.runs += {1, span.end_ns - span.begin_ns};
  if (!HasRoomFor(span)) return;
  std::string shapes;
  for (const gs_tensor& input : std::span(inputs, input_count)) {
    shapes += StrCat(shapes.empty() ? "" : " ", input.shape);
  }
  const RunKind kind{entry, Shortened(shapes)};
  const auto [place, is_new] = run_kinds_.try_emplace(kind, record_.run_kinds.size());
  if (is_new) record_.run_kinds.push_back(kind);
  record_.events.push_back({.kind = Event::Kind::kRun, .subject = place->second, .span = span});
}

void Recorder::ExpertsRan(size_t node_index, const int64_t* expert_ns, size_t expert_count,
                          gs_span span) {
  std::vector<int64_t>& totals = record_.expert_ns[node_index];
  totals.resize(std::max(totals.size(), expert_count));
  for (size_t expert = 0; expert < expert_count; ++expert) totals[expert] += expert_ns[expert];
  if (!HasRoomFor(span)) return;
  record_.events.push_back(
      {.kind = Event::Kind::kExperts, .subject = static_cast<uint32_t>(node_index), .span = span});
}

void Recorder::Waited(gs_span span) {
  record_.waits += {1, span.end_ns - span.begin_ns};
  if (HasRoomFor(span)) record_.events.push_back({.kind = Event::Kind::kWait, .span = span});
}

}  // namespace gs::profile
