#include "lower/fixed_memory.hpp"

#include "runtime/workspace_kernels.hpp"

namespace gs::lowering {
namespace {

constexpr const char* kFixedWorkspace = "fixed workspace ";
constexpr const char* kRunsWorkspace = "run's workspace ";

Holder<gs_memory> LowerFixedRegion(LoweringGlobalData& global, Placement placement) {
  Frames& frames = global.frames();
  const gs_region region = global.GetFixedFeatureMemoryBase(placement);
  const size_t needed = global.GetStaticModelWsSize(placement);
  const auto emit = [&] {
    if (region.address != nullptr) {
      return frames.Emit<AcceptFixedMemory>(region, placement, needed).Output();
    }
    return frames.Emit<AllocateWorkspace>(global.GetOrCreateAllocator(placement), needed).Output();
  };
  return global.GetOrCreateUniqueValueHolder(StrCat(kFixedWorkspace, NameOf(placement)),
                                             [&] { return frames.OnInit(emit); });
}

Holder<gs_memory> LowerWorkspace(LoweringGlobalData& global, Placement placement) {
  Frames& frames = global.frames();
  const gs_region region = global.GetFixedFeatureMemoryBase(placement);
  const size_t needed = global.GetStaticModelWsSize(placement);
  if (region.bytes == 0) {
    const size_t stream = placement == Placement::kCpu
                              ? kDefaultMainStreamId
                              : global.devices().first_accelerator_stream();
    return frames.Emit<AllocateWorkspace>(global.GetOrCreateL2Allocator(stream, placement), needed)
        .Output();
  }
  const Holder<gs_memory> fixed = LowerFixedRegion(global, placement);
  if (region.address == nullptr) return fixed;
  return frames.Emit<ClaimFixedMemory>(fixed, placement, needed).Output();
}

std::vector<Holder<gs_memory>> WorkspacesNamed(const LoweringGlobalData& global, const char* name) {
  std::vector<Holder<gs_memory>> workspaces;
  workspaces.reserve(kWorkspacePlacements.size());
  for (const Placement placement : kWorkspacePlacements) {
    workspaces.emplace_back(global.GetUniqueValueHolder(StrCat(name, NameOf(placement))));
  }
  return workspaces;
}

}  // namespace

void EnterFixedMemoryNeeds(LoweringGlobalData& global) {
  for (const Placement placement : kWorkspacePlacements) {
    if (global.GetAllTypeFixedFeatureMemoryBase().contains(placement)) continue;
    global.SetFixedFeatureMemoryBase({nullptr, global.GetStaticModelWsSize(placement)}, placement);
  }
}

std::vector<ValueHolder> LowerWorkspaces(LoweringGlobalData& global) {
  std::vector<ValueHolder> kernels;
  for (const Placement placement : kWorkspacePlacements) {
    if (global.GetStaticModelWsSize(placement) == 0) continue;
    kernels.push_back(LowerWorkspace(global, placement));
    global.SetUniqueValueHolder(StrCat(kRunsWorkspace, NameOf(placement)), kernels.back());
  }
  return kernels;
}

std::vector<Holder<gs_memory>> WorkspacesAtLoad(const LoweringGlobalData& global) {
  return WorkspacesNamed(global, kFixedWorkspace);
}

std::vector<Holder<gs_memory>> WorkspacesOfRun(const LoweringGlobalData& global) {
  return WorkspacesNamed(global, kRunsWorkspace);
}

}  // namespace gs::lowering
