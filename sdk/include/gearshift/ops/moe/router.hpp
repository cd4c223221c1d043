// How a token's logits choose its experts, and weigh them.
#pragma once

#include <cstdint>

namespace gs::ops {

// An expert's score is the softmax of the logits, or the sigmoid of its own. Its rank goes by its
// score plus its choice bias, and its weight by the score alone.
struct Router {
  enum class Score : uint8_t { kSoftmax, kSigmoid };

  static constexpr uint32_t kMaxGroups = 64;
  static constexpr float kLeastSum = 1e-20F;  // Added to a sum of sigmoids, which may be zero.

  Score score = Score::kSoftmax;
  bool normalizes = false;          // The weights of the chosen experts add up to 1 before `scale`.
  bool ties_to_lower_index = true;  // As in TopK.
  // The experts are cut into equal groups, and only those of the kept groups can be chosen: the
  // groups whose two best ranks have the highest sums.
  uint32_t groups = 1;
  uint32_t kept_groups = 1;
  float scale = 1;
};

}  // namespace gs::ops
