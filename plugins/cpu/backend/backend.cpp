// Opens devices, and gives them memory and streams.
#include "backend/backend.hpp"

#include <cstdlib>
#include <cstring>

#include "backend/memory.hpp"
#include "device.hpp"
#include "gearshift/cpp/host.hpp"
#include "gearshift/cpp/host_stream.hpp"
#include "gearshift/cpp/numbers.hpp"
#include "gearshift/cpp/usable_cpus.hpp"
#include "gearshift/feature.h"

namespace gs::cpu {
namespace {

constexpr size_t kMaxThreads = 1024;

size_t ChooseThreadCount(gs_options options) {
  const std::optional<size_t> asked = FindNumberOption<size_t>(options, "threads", 1, kMaxThreads);
  return asked ? *asked : std::min(UsableCpus(), kMaxThreads);
}

InstructionSet ChooseInstructionSet(gs_options options) {
  constexpr const char* kOption = "cpu.instruction_set";
  constexpr const char* kVariable = "GEARSHIFT_CPU_INSTRUCTION_SET";
  if (const std::string_view name = FindOption(options, kOption); !name.empty()) {
    return WithContext([&] { return ParseInstructionSet(name); }, "option ", kOption);
  }
  if (const char* name = std::getenv(kVariable); name != nullptr && *name != '\0') {
    return WithContext([&] { return ParseInstructionSet(name); }, kVariable);
  }
  return AvailableInstructionSets().front();
}

gs_status* OpenDevice(void* /*self*/, gs_options options, gs_device** out) {
  return Guard([&] {
    const size_t threads = ChooseThreadCount(options);
    *out = std::make_unique<Device>(threads, ChooseInstructionSet(options)).release()->handle();
  });
}

gs_status* Identify(gs_device* device, gs_text_sink out) {
  const Device& cpu = Device::From(device);
  return Guard([&] {  // All that a kernel's claim, packing or plan can depend on.
    Write(out, StrCat(FullNameOf(cpu.instruction_set()), ' ', cpu.thread_count, ' ',
                      cpu.caches().level1_bytes, ' ', cpu.caches().level2_bytes));
  });
}

gs_status* QueryFeatures(void* /*self*/, const gs_feature_record** out_records, size_t* out_count,
                         size_t* out_record_bytes) {
  static constexpr gs_feature_record kRecords[] = {
      {GS_FEATURE_ATTRIBUTES, "1", "1", "all", "all", "Profiles can show each node's attributes."},
      {GS_FEATURE_MEMORY_ACCESS, "1", "1", "all", "all",
       "Profiles can show memory traffic, computed from the sizes of the tensors."}};
  *out_records = kRecords;
  *out_count = std::size(kRecords);
  *out_record_bytes = sizeof(gs_feature_record);
  return nullptr;
}

gs_status* CopyInTurn(gs_stream* handle, const void* source, size_t bytes, void* target) {
  const auto copy = [=]() -> gs_status* {
    if (bytes > 0) std::memcpy(target, source, bytes);
    return nullptr;
  };
  // A stream that is only given copies, as the main one is, never starts a thread.
  HostStream& stream = HostStream::From(handle);
  return stream.IsIdle() ? copy() : Guard([&] { stream.Enqueue(copy); });
}

}  // namespace

const gs_backend& BackendTable() {
  static constexpr gs_backend kTable = WithHostStreams({
      .struct_size = sizeof(gs_backend),
      .flags = GS_BACKEND_HOST_ADDRESSABLE | GS_BACKEND_HOST_KERNELS,
      .open = OpenDevice,
      .close = [](gs_device* device) { delete &Device::From(device); },
      .allocate = [](gs_device*, size_t bytes,
                     void** out) { return Guard([&] { *out = AllocateBlock(bytes); }); },
      .release = [](gs_device*, void* handle, size_t bytes) { ReleaseBlock(handle, bytes); },
      .upload =
          [](gs_stream* stream, const void* source, size_t bytes, gs_memory target) {
            return CopyInTurn(stream, source, bytes, gs_memory_address(target));
          },
      .download =
          [](gs_stream* stream, gs_memory source, size_t bytes, void* target) {
            return CopyInTurn(stream, gs_memory_address(source), bytes, target);
          },
      .max_streams = [](gs_device*) { return kMaxThreads; },
      .query_features = QueryFeatures,
      .identify = Identify,
  });
  return kTable;
}

}  // namespace gs::cpu
