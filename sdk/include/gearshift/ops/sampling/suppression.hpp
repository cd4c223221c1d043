// NonMaxSuppression.
#pragma once

#include <array>
#include <cmath>
#include <vector>

#include "gearshift/ops/checks.hpp"

namespace gs::ops {

// The output's size is the number of boxes that it keeps, so the shape rule does all the work.
class NonMaxSuppression {
 public:
  enum Input : size_t { kBoxes, kScores, kMost, kOverlap, kLeastScore };
  static constexpr uint64_t kValueInputs = Inputs({kBoxes, kScores, kMost, kOverlap, kLeastScore});
  using Selection = std::array<int64_t, 3>;  // Image, class and box.

  explicit NonMaxSuppression(Attributes given) : centred_(given.Flag("center_point_box")) {}

  static void Check(Node node) { RequireArity(node, 2, 3); }

  void Infer(Node node) const {
    bool known = true;
    for (size_t i = 0; i < node.input_count(); ++i) {
      if (!node.HasInput(i)) continue;
      const gs_type type = i == kMost ? GS_INT64 : GS_FLOAT32;
      Require(node.input(i).type == type, "input ", i, " must be ", TypeName(type));
      if (i >= kMost) RequireOneElement(node, i);
      known = known && node.HasValue(i);
    }
    const gs_shape& boxes = node.input(kBoxes).shape;
    RequireShape("boxes", boxes, MakeShape({GS_UNKNOWN_SIZE, GS_UNKNOWN_SIZE, 4}));
    RequireShape("scores", node.input(kScores).shape,
                 MakeShape({boxes.sizes[0], GS_UNKNOWN_SIZE, boxes.sizes[1]}));
    const int64_t count = known ? std::ssize(Select(node)) : GS_UNKNOWN_SIZE;
    node.SetOutput(0, GS_INT64, MakeShape({count, 3}));
  }

  std::vector<Selection> Select(Node node) const {
    const gs_shape& shape = node.input(kScores).shape;
    std::vector<Selection> selected;
    if (ElementCount(shape) == 0) return selected;
    for (int64_t image = 0; image < shape.sizes[0]; ++image) {
      const float* boxes = Data<float>(node.input(kBoxes)) + image * shape.sizes[2] * 4;
      for (int64_t kind = 0; kind < shape.sizes[1]; ++kind) {
        const float* scores =
            Data<float>(node.input(kScores)) + (image * shape.sizes[1] + kind) * shape.sizes[2];
        for (const int64_t box : Survivors(node, boxes, scores)) {
          selected.push_back({image, kind, box});
        }
      }
    }
    return selected;
  }

 private:
  std::vector<int64_t> Survivors(Node node, const float* boxes, const float* scores) const {
    const int64_t most = node.HasInput(kMost) ? *Data<int64_t>(node.input(kMost)) : 0;
    const float overlap = node.HasInput(kOverlap) ? *Data<float>(node.input(kOverlap)) : 0;
    Require(overlap >= 0 && overlap <= 1, "iou_threshold is ", overlap, ", outside 0 to 1");
    std::vector<int64_t> candidates;
    for (int64_t box = 0; box < node.input(kScores).shape.sizes[2]; ++box) {
      if (node.HasInput(kLeastScore) ? scores[box] > *Data<float>(node.input(kLeastScore))
                                     : !std::isnan(scores[box])) {
        candidates.push_back(box);
      }
    }
    // Few are ever looked at, so a heap is quicker than sorting all.
    const auto rank = [&](int64_t box) { return std::pair(scores[box], -box); };
    std::ranges::make_heap(candidates, {}, rank);
    std::vector<int64_t> kept;
    for (; !candidates.empty() && std::ssize(kept) < most; candidates.pop_back()) {
      std::ranges::pop_heap(candidates, {}, rank);
      const int64_t box = candidates.back();
      const auto covers = [&](int64_t other) {
        return Overlap(boxes + box * 4, boxes + other * 4) > overlap;
      };
      if (std::ranges::none_of(kept, covers)) kept.push_back(box);
    }
    return kept;
  }

  std::pair<float, float> Side(const float* box, size_t axis) const {
    if (centred_) return {box[axis] - box[axis + 2] / 2, box[axis] + box[axis + 2] / 2};
    return std::minmax(box[axis], box[axis + 2]);
  }

  // Intersection over union.
  float Overlap(const float* a, const float* b) const {
    float a_area = 1;
    float b_area = 1;
    float shared = 1;
    for (size_t axis = 0; axis < 2; ++axis) {
      const auto [a_low, a_high] = Side(a, axis);
      const auto [b_low, b_high] = Side(b, axis);
      a_area *= a_high - a_low;
      b_area *= b_high - b_low;
      shared *= std::max(std::min(a_high, b_high) - std::max(a_low, b_low), 0.0F);
    }
    return shared > 0 ? shared / (a_area + b_area - shared) : 0;
  }

  bool centred_;
};

}  // namespace gs::ops
