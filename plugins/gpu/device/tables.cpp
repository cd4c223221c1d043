#include "device/tables.hpp"

#include "device/stream.hpp"
#include "gearshift/cpp/options.hpp"
#include "gearshift/feature.h"

namespace gs::gpu {
namespace {

// Makes a table's function of a member of the stream.
template <auto kMember, typename... Arguments>
gs_status* OnStream(gs_stream* stream, Arguments... arguments) {
  return Guard([&] { (stream->*kMember)(arguments...); });
}

// The same for a member of its queue.
template <auto kMember, typename... Arguments>
gs_status* OnQueue(gs_stream* stream, Arguments... arguments) {
  return Guard(
      [&] { stream->Submit([&](DriverQueue& queue) { (queue.*kMember)(arguments...); }); });
}

gs_status* QueryFeatures(void* /*self*/, const gs_feature_record** out_records, size_t* out_count,
                         size_t* out_record_bytes) {
  static constexpr gs_feature_record kRecords[] = {
      {GS_FEATURE_ATTRIBUTES, "1", "1", "all", "all", "Profiles show each node's attributes."},
      {GS_FEATURE_MEMORY_ACCESS, "1", "1", "all", "all", "Profiles show each node's bytes."},
      {GS_FEATURE_DEVICE_PORTS, "1", "1", "all", "all", "Inputs and outputs can stay here."},
      {GS_FEATURE_DEVICE_COPY, "1", "1", "all", "all", "It can copy within its memory."},
      {GS_FEATURE_DEVICE_FILL, "1", "1", "all", "all", "It can zero state by itself."},
      {GS_FEATURE_PINNED_MEMORY, "1", "1", "all", "all", "It can pin host memory."},
      {GS_FEATURE_REPLAY, "1", "1", "all", "all", "It can replay a gear's launches."},
      {GS_FEATURE_DEFERRED_CALLS, "1", "1", "all", "all", "A step needs one wait."},
      {GS_FEATURE_DEVICE_CLOCK, "1", "1", "all", "all", "Profiles show the device's own times."},
      {GS_FEATURE_FREE_MEMORY, "1", "1", "all", "all", "A cache can be sized to fit."}};
  *out_records = kRecords;
  *out_count = std::size(kRecords);
  *out_record_bytes = sizeof(gs_feature_record);
  return nullptr;
}

gs_status* AllocatePinnedMemory(gs_device* device, size_t bytes, void** out_address) {
  return Guard([&] {
    *out_address = device->gpu.driver().AllocatePinned(bytes);
    if (*out_address == nullptr) Fail(GS_OUT_OF_MEMORY, "cannot pin ", bytes, " bytes");
  });
}

}  // namespace

gs_status* OpenDevice(const Api& api, Host host, gs_options options, gs_device** out) {
  return Guard([&] {
    const auto number = [&](const char* name) {
      return OptionalNumber<size_t>(options, StrCat(api.name, '.', name));
    };
    Gpu* gpu = WithContext([&] { return &Gpu::Open(api, number("device")); }, "backend ", api.name);
    host.Log(GS_LOG_DEBUG, "backend ", api.name, " runs on ", gpu->info().name);
    OptionList kept;
    for (const gs_option& option : std::span(options.items, options.count)) {
      kept.emplace_back(option.name, option.value);
    }
    *out = new gs_device{host,
                         *gpu,
                         BinaryCache(host, api.name, options),
                         number("memory_bytes").value_or(SIZE_MAX),
                         std::move(kept),
                         nullptr};
  });
}

gs_backend BackendTable(decltype(gs_backend::open) open) {
  return {
      .struct_size = sizeof(gs_backend),
      .open = open,
      .close = [](gs_device* device) { delete device; },
      .allocate =
          [](gs_device* device, size_t bytes, void** out) {
            return Guard([&] { *out = device->gpu.Allocate(bytes, device->memory_limit_bytes); });
          },
      .release = [](gs_device* device, void* handle, size_t) { device->gpu.Release(handle); },
      .create_stream =
          [](gs_device* device, gs_stream** out) {
            return Guard([&] { *out = new gs_stream(*device); });
          },
      .destroy_stream = [](gs_stream* stream) { delete stream; },
      .synchronize = [](gs_stream* stream) { return stream->Synchronize(); },
      .upload = OnQueue<&DriverQueue::Upload>,
      .download = OnQueue<&DriverQueue::Download>,
      .max_streams = [](gs_device*) { return size_t{1}; },  // A kernel fills the device by itself.
      .enqueue = OnStream<&gs_stream::Enqueue>,
      .create_event = [](gs_device*,
                         gs_event** out) { return Guard([&] { *out = new gs_event; }); },
      .destroy_event = [](gs_event* event) { delete event; },
      .record_event = [](gs_stream* stream,
                         gs_event* event) { return Guard([&] { stream->Record(*event); }); },
      .wait_event = [](gs_stream* stream,
                       gs_event* event) { return Guard([&] { stream->Wait(*event); }); },
      .synchronize_event = [](gs_event* event) { return gs_stream::Synchronize(*event); },
      .query_features = QueryFeatures,
      .identify =
          [](gs_device* device, gs_text_sink out) {
            const DeviceInfo& info = device->gpu.info();
            return Guard([&] {
              Write(out, StrCat(info.name, ' ', info.driver, ' ', info.limits.compute_units, ' ',
                                info.limits.max_group_size));
            });
          },
  };
}

gs_abilities AbilitiesTable(const gs_backend* backend) {
  return {
      .struct_size = sizeof(gs_abilities),
      .backend = backend,
      .check_memory =
          [](gs_device* device, gs_memory memory, size_t bytes) {
            return Guard([&] { device->gpu.CheckMemory(memory, bytes); });
          },
      .copy = OnQueue<&DriverQueue::Copy>,
      .fill = OnQueue<&DriverQueue::Fill>,
      .allocate_pinned = AllocatePinnedMemory,
      .release_pinned = [](gs_device* device, void* address,
                           size_t) { device->gpu.driver().ReleasePinned(address); },
      .begin_recording = OnStream<&gs_stream::BeginRecording>,
      .end_recording =
          [](gs_stream* stream, gs_recorded_work** out) {
            return Guard([&] { *out = stream->EndRecording().release(); });
          },
      .replay =
          [](gs_stream* stream, gs_recorded_work* recording) {
            return Guard([&] { stream->Replay(*recording); });
          },
      .destroy_recording = [](gs_recorded_work* recording) { delete recording; },
      .defer = OnStream<&gs_stream::Defer>,
      .mark_time = OnStream<&gs_stream::MarkTime>,
      .free_bytes =
          [](gs_device* device, uint64_t* out) {
            return Guard([&] { *out = device->gpu.FreeBytes(device->memory_limit_bytes); });
          },
  };
}

}  // namespace gs::gpu
