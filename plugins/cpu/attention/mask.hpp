// A mask of floats or of booleans, as what is added to the scores.
#pragma once

#include "attention/halves.hpp"
#include "attention/heads.hpp"

namespace gs::cpu {

inline bool IsBoolean(Node node, size_t input) {
  return node.HasInput(input) && node.input(input).type == GS_BOOL;
}

class MaskPlan {
 public:
  MaskPlan(Node node, size_t input, WorkspaceLayout& workspace)
      : input_(input), floats_(node, input, workspace) {
    if (IsBoolean(node, input)) offset_ = workspace.Add(ElementCount(node.input(input).shape));
  }

  // A false adds `hidden`.
  ConstHeads Read(const Launch& launch, float hidden, float* workspace) const {
    if (!launch.HasInput(input_)) return {};
    const gs_tensor mask = floats_.Input(launch);
    if (mask.type != GS_BOOL) return HeadsOf(Data<const float>(mask), mask.shape);
    const auto* keeps = Data<const uint8_t>(mask);
    const std::array<float, 2> terms = {hidden, 0};
    std::transform(keeps, keeps + ElementCount(mask.shape), workspace + offset_,
                   [&](uint8_t keep) { return terms[keep != 0 ? 1 : 0]; });
    return HeadsOf<const float>(workspace + offset_, mask.shape);
  }

 private:
  size_t input_;
  Float32Port floats_;
  size_t offset_ = 0;
};

}  // namespace gs::cpu
