#include "scheduler/chunk_pace.hpp"

#include <algorithm>
#include <cmath>

namespace gs::text {
namespace {

// About where attention costs as much as all the rest. What this gets wrong, timing corrects.
constexpr double kDoublingDepth = 2048;

// A step with a prompt aims at this many usual steps more, which leaves room for noise below five.
constexpr double kStepsForPrompt = 2;

constexpr size_t kMostStepsUntimed = 64;
constexpr double kWeightOfLatestStep = 0.25;

}  // namespace

double WorkOfToken(size_t position) { return 1 + static_cast<double>(position) / kDoublingDepth; }

double ChunkPace::Allowance(size_t decoding, size_t prompts) const {
  if (!IsLikeUsual(decoding) || steps_since_usual_ >= kMostStepsUntimed) return 0;
  // Until a prompt has been timed, its token is taken to cost what a decoded one does.
  const double cost = seconds_of_work_ > 0 ? seconds_of_work_
                                           : usual_.seconds / static_cast<double>(usual_.decoding);
  // When more wait for their first token than for their next, they count for more.
  const double urgency =
      std::max(1.0, static_cast<double>(prompts) / static_cast<double>(decoding));
  return kStepsForPrompt * urgency * usual_.seconds / cost;
}

void ChunkPace::Observe(const Step& step) {
  if (step.decoding == 0 || step.seconds <= 0) return;
  if (step.prompt_work == 0) {
    // One that something held up would make the next chunk too large.
    const double seen = std::min(step.seconds, 2 * usual_.seconds);
    const double usual = std::lerp(usual_.seconds, seen, kWeightOfLatestStep);
    usual_ = {step.decoding, 0, IsLikeUsual(step.decoding) ? usual : step.seconds};
    steps_since_usual_ = 0;
    return;
  }
  ++steps_since_usual_;
  const double seen =
      std::max(step.seconds - usual_.seconds, usual_.seconds / 2) / step.prompt_work;
  const double weight = seen > seconds_of_work_ ? 2 * kWeightOfLatestStep : kWeightOfLatestStep;
  seconds_of_work_ = seconds_of_work_ > 0 ? std::lerp(seconds_of_work_, seen, weight) : seen;
}

bool ChunkPace::IsLikeUsual(size_t decoding) const {
  return decoding < 2 * usual_.decoding && usual_.decoding < 2 * decoding;
}

}  // namespace gs::text
