// A backend that behaves as an accelerator does: the host cannot address its memory, and its
// streams work in their own time.
#include "device.hpp"

#include <cstring>
#include <new>

#include "gearshift/cpp/options.hpp"
#include "gearshift/cpp/plugin.hpp"
#include "gearshift/feature.h"

struct gs_device {
  size_t max_streams;
};

namespace accelerator {
namespace {

gs_status* Open(void* /*self*/, gs_options options, gs_device** out) {
  return gs::Guard([&] {
    // The options have been checked against the manifest, and have their defaults.
    *out = new gs_device{.max_streams = gs::NumberOption<size_t>(options, "toy.streams")};
  });
}

gs_status* Allocate(gs_device* /*device*/, size_t bytes, void** out_handle) {
  return gs::Guard([&] {
    // Filled with NaN, so that reading what was never written shows.
    *out_handle = Flip(std::memset(operator new(bytes, kAlignment), 0xFF, bytes));
    Blocks::Live().Add(*out_handle, bytes);
  });
}

void Release(gs_device* /*device*/, void* handle, size_t /*bytes*/) {
  Blocks::Live().Remove(handle);
  operator delete(Flip(handle), kAlignment);
}

gs_status* Upload(gs_stream* stream, const void* source, size_t bytes, gs_memory target) {
  return QueueCopy(stream, source, bytes, OnDevice<void>(target));
}

gs_status* Download(gs_stream* stream, gs_memory source, size_t bytes, void* target) {
  return QueueCopy(stream, OnDevice<void>(source), bytes, target);
}

// It does not offer MemoryAccess, so profiles leave out its memory traffic.
gs_status* QueryFeatures(void* /*self*/, const gs_feature_record** out_records, size_t* out_count,
                         size_t* out_record_bytes) {
  static constexpr gs_feature_record kRecords[] = {
      {GS_FEATURE_ATTRIBUTES, "1", "1", "all", "all", "Update Gearshift to see attributes."},
      {GS_FEATURE_DEVICE_PORTS, "1", "1", "all", "all", "Inputs and outputs can stay here."},
      {GS_FEATURE_DEVICE_COPY, "1", "1", "all", "all", "It can copy within its memory."},
      {GS_FEATURE_DEVICE_FILL, "1", "1", "all", "all", "It can zero state by itself."},
      {GS_FEATURE_PINNED_MEMORY, "1", "1", "all", "all", "It can pin host memory."},
      {GS_FEATURE_REPLAY, "1", "1", "all", "all", "It can replay a gear's launches."},
      {GS_FEATURE_DEFERRED_CALLS, "1", "1", "all", "all", "Its work need not wait for the host."},
      {GS_FEATURE_DEVICE_CLOCK, "1", "1", "all", "all", "It can time its own work."},
      {GS_FEATURE_FREE_MEMORY, "1", "1", "all", "all", "It knows how much memory is left."}};
  *out_records = kRecords;
  *out_count = std::size(kRecords);
  *out_record_bytes = sizeof(gs_feature_record);
  return nullptr;
}

// A real device would put its driver's streams and events where this takes the host's.
constexpr gs_backend WithStreams(gs_backend table) {
  table = gs::WithHostStreams(table);
  table.create_stream = [](gs_device* /*device*/, gs_stream** out) {
    return gs::Guard([&] {
      gs::HostStream* stream = new Stream;
      *out = reinterpret_cast<gs_stream*>(stream);
    });
  };
  table.destroy_stream = [](gs_stream* stream) { delete &Stream::From(stream); };
  return table;
}

}  // namespace

gs_status* QueueCopy(gs_stream* stream, const void* source, size_t bytes, void* target) {
  return gs::Guard([&] {
    Stream::From(stream).Submit([=]() -> gs_status* {
      std::memcpy(target, source, bytes);
      return nullptr;
    });
  });
}

constinit const gs_backend kBackend = WithStreams({
    .struct_size = sizeof(gs_backend),
    .open = Open,
    .close = [](gs_device* device) { delete device; },
    .allocate = Allocate,
    .release = Release,
    .upload = Upload,
    .download = Download,
    .max_streams = [](gs_device* device) { return device->max_streams; },
    .query_features = QueryFeatures,
});

}  // namespace accelerator

GS_PLUGIN({"backend.toy", GS_BACKEND_ID, &accelerator::kBackend},
          {"abilities.toy", GS_ABILITIES_ID, &accelerator::kAbilities},
          {"operators.toy", GS_OPERATORS_ID, &gs::OperatorTable<accelerator::AddKernels>()})
