#include "steps/staged_load.hpp"

#include <algorithm>
#include <utility>

namespace gs::text {

StagedLoad::StagedLoad(const StepCall& call)
    : gs_observer{sizeof(gs_observer), Hear}, recording_(call) {}

void StagedLoad::Hear(const gs_observer* observer, const gs_routing* routing) noexcept {
  const auto& self = *static_cast<const StagedLoad*>(observer);
  const std::lock_guard lock(self.mutex_);
  self.heard_.push_back({routing->node_index,
                         routing->sequence_length,
                         {routing->counts, routing->counts + routing->expert_count}});
}

void StagedLoad::EndStep(std::span<const gs_text_step> steps) {
  const gs_observer* recorder = recording_.observer();
  const std::lock_guard lock(mutex_);
  for (const Heard& heard : std::exchange(heard_, {})) {
    // A rank's counts are known by its number of tokens.
    const auto step = std::ranges::find(steps, heard.tokens, &gs_text_step::tokens);
    const bool is_decoding = (step != steps.end() ? *step : steps.front()).is_decoding != 0;
    const gs_routing routing{sizeof(routing), heard.node_index,
                             is_decoding ? 1 : std::max<size_t>(heard.tokens, 2),
                             heard.counts.size(), heard.counts.data()};
    recorder->routed(recorder, &routing);
  }
  recording_.EndWindow();
}

}  // namespace gs::text
