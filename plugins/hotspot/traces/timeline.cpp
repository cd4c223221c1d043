// The names that Ascend's profiler gives to events, and their division into passes.
#include "traces/timeline.hpp"

#include <algorithm>
#include <utility>

#include "gearshift/cpp/error.hpp"

namespace gs::hotspot {

Role RoleOf(std::string_view event_name) {
  static constexpr std::pair<std::string_view, Role> kRoles[] = {
      {"Prefill_layer::Execute", Role::kPrefillLayer},
      {"Decoder_layer::Execute", Role::kDecodeLayer},
      {"aclnnGroupedMatmulV4", Role::kLaunch},
      {"aclnnGroupedMatmulSwiglu", Role::kLaunch},
      {"LmHead::Execute", Role::kEndOfPass},
      {"aclnnGroupedMatmulV4_GroupedMatmul_GroupedMatmul", Role::kKernel},
      {"aclnnGroupedMatmulSwiglu_GroupedMatmulSwiglu_GroupedMatmulSwiglu", Role::kKernel}};
  constexpr std::string_view kLibraryPrefix = "AscendCL@";
  if (event_name.starts_with(kLibraryPrefix)) event_name.remove_prefix(kLibraryPrefix.size());
  for (const auto& [name, role] : kRoles) {
    if (name == event_name) return role;
  }
  return Role::kNone;
}

void RequireTimelineRoom(size_t events) {
  Require(events < kMaxTimelineEvents, "it has more than ", kMaxTimelineEvents,
          " layer starts, launches and kernels; profile a shorter run");
}

void Timeline::AddHostEvent(Role role, int64_t time) {
  if (role == Role::kLaunch) {
    launches.push_back(time);
  } else {
    marks.push_back({time, role});
  }
}

void Timeline::Sort() {
  const auto sort = [](auto& events) {
    if (!std::ranges::is_sorted(events)) std::ranges::sort(events);
  };
  sort(marks);
  sort(launches);
  sort(calls);
  sort(kernels);
}

void Timeline::ForEachPass(const std::function<void(const Pass&)>& visit) const {
  Pass pass{.first = true};
  for (const Mark& mark : marks) {
    if (mark.role == Role::kEndOfPass) {
      pass.end = mark.time + 1;
      visit(pass);
      pass = {};
      continue;
    }
    if (pass.layer_starts.empty()) pass.prefill = mark.role == Role::kPrefillLayer;
    Require(pass.layer_starts.size() < kMaxLayersInPass, "more than ", kMaxLayersInPass,
            " layers start after ", pass.layer_starts.empty() ? 0 : pass.layer_starts.front(),
            " ns with no end of pass (LmHead::Execute) among them");
    pass.layer_starts.push_back(mark.time);
  }
  visit(pass);
}

}  // namespace gs::hotspot
