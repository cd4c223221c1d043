#include "caller_memory.hpp"

#include "gearshift/cpp/structs.hpp"
#include "runtime/allocators.hpp"

namespace gs::lowering {
namespace {

std::string BaseName(const std::string& path) { return path.substr(path.rfind('/') + 1); }

}  // namespace

CallerMemory::CallerMemory(const gs_model_source& source, gs_options options)
    : load_allocators_(CheckedAllocators(source.allocators)),
      limit_bytes_(OptionalNumber<size_t>(options, "memory_limit_bytes").value_or(SIZE_MAX)) {
  SetLoweringOption(ReadLoweringOption(options));
  if (source.fixed_device_memory != nullptr) SetFixedFeatureMemoryBase(*source.fixed_device_memory);
  if (source.fixed_accelerator_memory != nullptr) {
    SetFixedFeatureMemoryBase(*source.fixed_accelerator_memory, Placement::kAccelerator);
  }
  Require(source.files != nullptr || source.file_count == 0, "the array of files is null");
  SetFileConstantMem({source.files, source.file_count});
}

void CallerMemory::SetFixedFeatureMemoryBase(gs_region region, Placement type) {
  Require(region.address == nullptr || region.bytes > 0, "the fixed ", NameOf(type),
          " memory has an address but no size");
  Require(SuitsABlock(region.address, type), "the fixed ", NameOf(type),
          " memory is not aligned to ", GS_BLOCK_ALIGNMENT, " bytes");
  fixed_[type] = region;
}

gs_region CallerMemory::GetFixedFeatureMemoryBase(Placement type) const {
  const auto found = fixed_.find(type);
  return found != fixed_.end() ? found->second : gs_region{};
}

void CallerMemory::SetFileConstantMem(std::span<const gs_file_content> files) {
  for (const gs_file_content& file : files) {
    Require(file.name != nullptr, "a supplied file has no name");
    Require(file.data != nullptr, "the ", file.bytes, " bytes supplied for '", file.name,
            "' have no address");
    files_[BaseName(file.name)] = {static_cast<const std::byte*>(file.data), file.bytes};
  }
}

const Bytes* CallerMemory::GetFileConstantMem(const std::string& path) const {
  const auto found = files_.find(BaseName(path));
  return found != files_.end() ? &found->second : nullptr;
}

gs_allocators CheckedAllocators(const gs_allocators* given) {
  if (given == nullptr) return {};
  const gs_allocators known = ReadStruct(given);
  for (const gs_allocator& each : {known.device, known.accelerator, known.host}) {
    Require((each.allocate == nullptr) == (each.release == nullptr),
            "an allocator needs both allocate and release");
  }
  return known;
}

}  // namespace gs::lowering
