// What the backend can do beyond backend.h. Each part is optional: to do without one, remove its
// functions here and its record in device.cpp.
#include <unistd.h>

#include <cstring>
#include <new>

#include "device.hpp"
#include "gearshift/cpp/tracing.hpp"

namespace accelerator {
namespace {

gs_status* Copy(gs_stream* stream, gs_memory source, size_t bytes, gs_memory target) {
  return QueueCopy(stream, OnDevice<void>(source), bytes, OnDevice<void>(target));
}

gs_status* Fill(gs_stream* stream, gs_memory target, size_t bytes, uint8_t value) {
  return gs::Guard([&] {
    Stream::From(stream).Submit([=]() -> gs_status* {
      std::memset(OnDevice<void>(target), value, bytes);
      return nullptr;
    });
  });
}

// A real driver would lock these pages, and map them for its device.
gs_status* AllocatePinned(gs_device* /*device*/, size_t bytes, void** out_address) {
  return gs::Guard([&] { *out_address = operator new(bytes, kAlignment); });
}

void ReleasePinned(gs_device* /*device*/, void* address, size_t /*bytes*/) {
  operator delete(address, kAlignment);
}

gs_status* BeginRecording(gs_stream* stream) {
  return gs::Guard([&] { Stream::From(stream).recording = std::make_unique<gs_recorded_work>(); });
}

gs_status* EndRecording(gs_stream* stream, gs_recorded_work** out) {
  *out = Stream::From(stream).recording.release();
  return nullptr;
}

// However much was recorded, it is one item in the queue.
gs_status* Replay(gs_stream* stream, gs_recorded_work* recording) {
  return gs::Guard([&] {
    Stream::From(stream).Enqueue([recording]() -> gs_status* {
      for (const auto& work : recording->work) {
        if (gs_status* failure = work()) return failure;
      }
      return nullptr;
    });
  });
}

// A real driver would have its device stamp an event, and convert that time.
gs_status* MarkTime(gs_stream* stream, int64_t* out_ns) {
  return gs::Guard([&] {
    Stream::From(stream).Enqueue([out_ns]() -> gs_status* {
      *out_ns = gs::NowNs();
      return nullptr;
    });
  });
}

gs_status* FreeBytes(gs_device* /*device*/, uint64_t* out) {
  *out = static_cast<uint64_t>(sysconf(_SC_AVPHYS_PAGES) * sysconf(_SC_PAGESIZE));
  return nullptr;
}

}  // namespace

constinit const gs_abilities kAbilities = {
    .struct_size = sizeof(gs_abilities),
    .backend = &kBackend,
    .check_memory =
        [](gs_device* /*device*/, gs_memory memory, size_t bytes) {
          return gs::Guard([&] { Blocks::Live().Check(memory, bytes); });
        },
    .copy = Copy,
    .fill = Fill,
    .allocate_pinned = AllocatePinned,
    .release_pinned = ReleasePinned,
    .begin_recording = BeginRecording,
    .end_recording = EndRecording,
    .replay = Replay,
    .destroy_recording = [](gs_recorded_work* recording) { delete recording; },
    // This device loses nothing by a call in its queue. A real one would stand idle meanwhile.
    .defer = [](gs_stream* stream, gs_status* (*function)(void*),
                void* context) { return kBackend.enqueue(stream, function, context); },
    .mark_time = MarkTime,
    .free_bytes = FreeBytes,
};

}  // namespace accelerator
