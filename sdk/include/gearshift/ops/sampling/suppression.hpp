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
    const int64_t count = node.input(kScores).shape.sizes[2];
    const float* least =
        node.HasInput(kLeastScore) ? Data<float>(node.input(kLeastScore)) : nullptr;
    std::vector<std::pair<float, int64_t>>
        candidates;  // Of equal scores, the first box ranks highest.
    candidates.reserve(static_cast<size_t>(count));
    for (int64_t box = 0; box < count; ++box) {
      if (least != nullptr ? scores[box] > *least : !std::isnan(scores[box])) {
        candidates.emplace_back(scores[box], -box);
      }
    }
    // Few are ever looked at, so a heap is quicker than sorting all.
    std::ranges::make_heap(candidates);
    std::vector<int64_t> kept;
    std::vector<Box> kept_boxes;
    for (; !candidates.empty() && std::ssize(kept) < most; candidates.pop_back()) {
      std::ranges::pop_heap(candidates);
      const int64_t index = -candidates.back().second;
      const Box box = ReadBox(boxes + index * 4);
      const auto covers = [&](const Box& other) { return box.Overlap(other) > overlap; };
      if (std::ranges::any_of(kept_boxes, covers)) continue;
      kept.push_back(index);
      kept_boxes.push_back(box);
    }
    return kept;
  }

  struct Box {
    // Intersection over union. Between two that have no area it is NaN, which is above no bound.
    float Overlap(const Box& other) const {
      const auto side = [&](size_t axis) {
        const float length =
            std::min(high[axis], other.high[axis]) - std::max(low[axis], other.low[axis]);
        return (length + std::abs(length)) / 2;  // At least zero, with no branch to mispredict.
      };
      const float shared = side(0) * side(1);
      return shared / (area + other.area - shared);
    }

    std::array<float, 2> low;
    std::array<float, 2> high;
    float area;
  };

  Box ReadBox(const float* given) const {
    Box box{.area = 1};
    for (size_t axis = 0; axis < 2; ++axis) {
      const float first = given[axis];
      const float second = given[axis + 2];
      box.low[axis] = centred_ ? first - second / 2 : std::min(first, second);
      box.high[axis] = centred_ ? first + second / 2 : std::max(first, second);
      box.area *= box.high[axis] - box.low[axis];
    }
    return box;
  }

  bool centred_;
};

}  // namespace gs::ops
