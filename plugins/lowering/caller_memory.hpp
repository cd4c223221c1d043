// What a caller has settled about one model's memory. The import reads it, and each lowering starts
// from a copy: these are members of LoweringGlobalData.
#pragma once

#include <map>
#include <string>

#include "gearshift/model.h"
#include "support/bytes.hpp"
#include "support/options.hpp"
#include "target/devices.hpp"

namespace gs::lowering {

class CallerMemory {
 public:
  CallerMemory() = default;
  CallerMemory(const gs_model_source& source, gs_options options);

  void SetLoweringOption(const LoweringOption& option) { option_ = option; }
  const LoweringOption& GetLoweringOption() const { return option_; }

  // No address and no bytes is no region, which is also the answer for an unset type. Bytes alone
  // are for Init to allocate.
  void SetFixedFeatureMemoryBase(gs_region region, Placement type = Placement::kCpu);
  gs_region GetFixedFeatureMemoryBase(Placement type = Placement::kCpu) const;
  const std::map<Placement, gs_region>& GetAllTypeFixedFeatureMemoryBase() const { return fixed_; }

  // The contents of external files, by base name. Setting merges, and a miss gives null.
  void SetFileConstantMem(std::span<const gs_file_content> files);
  const Bytes* GetFileConstantMem(const std::string& path) const;
  const std::map<std::string, Bytes>& GetAllFileConstantMems() const { return files_; }
  bool IsUserSetFileConstantMem() const { return !files_.empty(); }

  // For a program that is compiled after the caller has sized its regions.
  void ForgetFixedMemory() { fixed_.clear(); }

  const gs_allocators& load_allocators() const { return load_allocators_; }
  size_t limit_bytes() const { return limit_bytes_; }

 private:
  LoweringOption option_;
  std::map<Placement, gs_region> fixed_;
  std::map<std::string, Bytes> files_;
  gs_allocators load_allocators_{};
  size_t limit_bytes_ = SIZE_MAX;
};

// Null gives none. Each allocator has both of its functions or neither.
gs_allocators CheckedAllocators(const gs_allocators* given);

}  // namespace gs::lowering
