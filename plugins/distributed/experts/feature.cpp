#include "experts/feature.hpp"

#include "experts/group.hpp"
#include "gearshift/cpp/options.hpp"

struct gs_expert_group : gs::distributed::ExpertGroup {
  using ExpertGroup::ExpertGroup;
};

namespace gs::distributed {
namespace {

gs_status* CreateGroup(void* self, gs_options options, gs_expert_group** out) {
  return Guard([&] {
    const Host host = Host::FromSelf(self);
    const OptionList checked = CheckedOptions(host, "distributed.expert_parallel@1", options);
    *out = new gs_expert_group(host, OptionView(checked).get());
  });
}

gs_status* AttachGroup(gs_expert_group* group, gs_model_source* source) {
  return Guard([&] { group->Attach(*source); });
}

gs_status* StartGroup(gs_expert_group* group, const gs_status* failure) {
  return Guard([&] { group->Start(failure); });
}

gs_status* MeetGroup(gs_expert_group* group, uint32_t flags, int32_t* out_any_has_more) {
  return Guard([&] {
    const bool any_has_more = group->Meet(flags);
    if (out_any_has_more != nullptr) *out_any_has_more = any_has_more ? 1 : 0;
  });
}

gs_status* GatherFromGroup(gs_expert_group* group, const char* text, size_t bytes,
                           void (*receive)(void*, size_t, const char*, size_t), void* context) {
  return Guard([&] {
    const std::vector<std::string> texts = group->Gather({text, bytes});
    for (size_t rank = 0; rank < texts.size(); ++rank) {
      receive(context, rank, texts[rank].data(), texts[rank].size());
    }
  });
}

void FailGroup(gs_expert_group* group, int32_t exit_status, const char* message) noexcept {
  group->EndJob(exit_status, message);
}

gs_status* ReportOnGroup(gs_expert_group* group,
                         void (*receive)(void*, const gs_expert_statistics*), void* context) {
  return Guard([&] {
    group->ReportStatistics([&](const gs_expert_statistics& all) { receive(context, &all); });
  });
}

constexpr gs_expert_parallel kExpertParallelTable = {
    .struct_size = sizeof(gs_expert_parallel),
    .create = CreateGroup,
    .destroy = [](gs_expert_group* group) { delete group; },
    .rank = [](const gs_expert_group* group) { return group->rank(); },
    .rank_count = [](const gs_expert_group* group) { return group->rank_count(); },
    .attach = AttachGroup,
    .start = StartGroup,
    .meet = MeetGroup,
    .gather = GatherFromGroup,
    .fail = FailGroup,
    .statistics = ReportOnGroup,
    .arrangement = [](const gs_expert_group* group) { return &group->arrangement(); },
};

}  // namespace

gs_offer OfferExpertParallel(const char* name) {
  return {name, GS_EXPERT_PARALLEL_ID, &kExpertParallelTable};
}

}  // namespace gs::distributed
