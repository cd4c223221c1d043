#include "experts/rounds.hpp"

#include <algorithm>

#include "gearshift/cpp/stopwatch.hpp"

namespace gs::distributed {
namespace {

// Narrow rows would fit a window in any number. More than this makes no expert faster.
constexpr size_t kMostTokensPerRound = 4096;

}  // namespace

ExpertRounds::ExpertRounds(gs::Communicator& ranks, std::span<MoeLayer> layers,
                           const gs_tracer* tracer)
    : ranks_(ranks), layers_(layers), tracer_(tracer) {
  size_t most_choices = 0;
  size_t workspace_bytes = 0;
  for (const MoeLayer& layer : layers) {
    const size_t choices = TokensPerRound(layer) * layer.k();
    Require(choices > 0, "the window cannot hold one token of ", layer.width(), " floats with ",
            layer.k(), " experts on ", ranks.rank_count(), " ranks; raise window_bytes");
    most_choices = std::max(most_choices, choices);
    workspace_bytes = std::max(workspace_bytes, layer.WorkspaceBytes(choices * ranks.rank_count()));
  }
  holders_.resize(most_choices);
  experts_.resize(most_choices);
  results_.resize(most_choices);
  tasks_.reserve(most_choices * ranks.rank_count());
  workspace_ = std::make_unique_for_overwrite<std::byte[]>(workspace_bytes);
}

size_t ExpertRounds::TokensPerRound(const MoeLayer& layer) const {
  return std::min(ranks_.RoundCapacity(layer.width(), layer.k()), kMostTokensPerRound);
}

void ExpertRounds::RunLayer(size_t layer, const float* x, std::span<const gs_expert_choice> choices,
                            float* y) {
  MoeLayer& moe = layers_[layer];
  const size_t self = ranks_.rank();
  const size_t tokens = choices.size() / moe.k();
  const size_t capacity = TokensPerRound(moe);
  const size_t parts = (tokens + capacity - 1) / capacity;

  uint64_t state = 0;
  for (size_t part = 0; part < parts; ++part) {
    const size_t first = part * tokens / parts;
    const size_t count = (part + 1) * tokens / parts - first;
    const auto chosen = choices.subspan(first * moe.k(), count * moe.k());
    for (size_t i = 0; i < chosen.size(); ++i) {
      experts_[i] = chosen[i].expert;
      holders_[i] = moe.placement().NextHolder(chosen[i].expert, self);
    }
    state = Exchange({.layer = static_cast<int64_t>(layer),
                      .tag = part + 1 < parts ? kInRequest | kLayerGoesOn : kInRequest,
                      .token_count = count,
                      .width = moe.width(),
                      .choices_per_token = moe.k(),
                      .rows = x + first * moe.width(),
                      .ranks = holders_.data(),
                      .keys = experts_.data()});
    moe.Mix(chosen, reinterpret_cast<const void* const*>(results_.data()), y + first * moe.width());
  }
  // Ranks leave a layer together. Otherwise each would wait out the other's dense nodes in turn.
  while ((state & kLayerGoesOn) != 0) {
    state = Exchange({.layer = static_cast<int64_t>(layer), .tag = kInRequest});
  }
}

void ExpertRounds::ServeUntilAllWait() {
  while ((Exchange({.layer = kNoLayer}) & kInRequest) != 0) {
  }
}

uint64_t ExpertRounds::Exchange(const gs_dispatch& dispatch) {
  const std::span<const gs_message* const> messages = ranks_.Dispatch(dispatch);
  uint64_t state = 0;
  for (size_t sender = 0; sender < messages.size(); ++sender) {
    const int64_t layer = messages[sender]->layer;
    state |= messages[sender]->tag;
    // All senders' rows for one layer run together, so that an expert's weights are fetched once.
    const auto earlier = messages.first(sender);
    const bool is_served = std::ranges::find(earlier, layer, &gs_message::layer) != earlier.end();
    if (layer != kNoLayer && !is_served) ServeLayer(layer, messages.subspan(sender));
  }
  ranks_.Combine(nullptr, nullptr, results_.data());
  ++totals_.rounds;
  return state;
}

void ExpertRounds::ServeLayer(int64_t layer, std::span<const gs_message* const> messages) {
  tasks_.clear();
  for (const gs_message* message : messages) {
    if (message->layer != layer) continue;
    for (size_t i = 0; i < message->choice_count; ++i) {
      const gs_choice choice = message->choices[i];
      tasks_.push_back({.row = message->rows + choice.row * message->width,
                        .result = message->results + i * message->width,
                        .expert = choice.key});
    }
  }
  if (tasks_.empty()) return;
  const Stopwatch watch;
  layers_[layer].Run(tasks_, workspace_.get(), tracer_);
  totals_.expert_seconds += watch.seconds();
  totals_.rows_served += tasks_.size();
}

}  // namespace gs::distributed
