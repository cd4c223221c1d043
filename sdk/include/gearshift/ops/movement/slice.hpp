// Slice.
#pragma once

#include "gearshift/ops/checks.hpp"
#include "gearshift/ops/lists.hpp"

namespace gs::ops {

// What Slice takes from one axis: count elements, step apart.
struct SliceRange {
  int64_t start = 0;
  int64_t step = 1;
  int64_t count = GS_UNKNOWN_SIZE;
};

inline SliceRange ClampSlice(int64_t size, int64_t start, int64_t stop, int64_t step) {
  Require(step != 0, "a step is 0");
  const bool takes_all = start == 0 && step == 1 && stop >= static_cast<int64_t>(kMaxTensorBytes);
  if (size == 0 || (size < 0 && takes_all)) return {.count = size};
  if (size < 0) return {};

  const auto clamp = [size](int64_t index, int64_t low, int64_t high) {
    return std::clamp(index < 0 ? index + size : index, low, high);
  };
  // A longer step takes the same one element, and would overflow strides.
  step = std::clamp(step, -size, size);
  start = clamp(start, 0, step > 0 ? size : size - 1);
  const int64_t distance =
      step > 0 ? clamp(stop, 0, size) - start : start - clamp(stop, -1, size - 1);
  return {start, step, distance > 0 ? (distance - 1) / std::abs(step) + 1 : 0};
}

// Its lists are attributes before opset 10.
class Slice {
 public:
  enum Input : size_t { kData, kStarts, kStops, kAxes, kSteps };
  static constexpr uint64_t kFlags = GS_OPERATOR_MOVES_ONLY;
  static constexpr uint64_t kValueInputs = Inputs({kStarts, kStops, kAxes, kSteps});

  explicit Slice(Attributes given)
      : starts_(given, "starts", kStarts, kInputsSinceOpset),
        stops_(given, "ends", kStops, kInputsSinceOpset),
        axes_(given, "axes", kAxes, kInputsSinceOpset) {}

  void Check(Node node) const {
    starts_.Check(node, "starts");
    RequireArity(node, starts_.is_input() ? 3 : 1, starts_.is_input() ? 2 : 0);
    Require(starts_.IsGiven(node) && stops_.IsGiven(node), "starts or ends is missing");
  }

  void Infer(Node node) const {
    const auto ranges = Ranges(node);
    gs_shape shape = node.input(kData).shape;
    for (size_t axis = 0; axis < shape.rank; ++axis) shape.sizes[axis] = ranges[axis].count;
    node.SetOutput(0, node.input(kData).type, shape);
  }

  // One range for each axis of the input.
  std::array<SliceRange, GS_MAX_RANK> Ranges(Node node) const {
    const gs_shape& shape = node.input(kData).shape;
    const IntList starts = starts_.Read(node);
    const IntList stops = stops_.Read(node);
    const IntList axes = axes_.Read(node);
    const IntList steps = IntList::OfInput(node, kSteps);
    const auto fits = [&](const IntList& list) {
      return MayBeEqual(list.length(), starts.length());
    };
    const bool has_axes = axes.length() != 0;
    const bool has_steps = steps.length() != 0;
    Require(fits(stops) && (!has_axes || fits(axes)) && (!has_steps || fits(steps)),
            "starts, ends, axes and steps have ", starts.length(), ", ", stops.length(), ", ",
            axes.length(), " and ", steps.length(), " entries");

    std::array<SliceRange, GS_MAX_RANK> ranges;
    if (!axes.known() || starts.length() < 0) return ranges;
    ResolveAxes(axes.values(), shape.rank);
    for (size_t axis = 0; axis < shape.rank; ++axis) ranges[axis].count = shape.sizes[axis];

    const bool known = starts.known() && stops.known() && steps.known();
    for (int64_t i = 0; i < starts.length(); ++i) {
      const size_t axis = ResolveAxis(has_axes ? axes.values()[i] : i, shape.rank);
      ranges[axis] = known ? ClampSlice(shape.sizes[axis], starts.values()[i], stops.values()[i],
                                        has_steps ? steps.values()[i] : 1)
                           : SliceRange{};
    }
    return ranges;
  }

 private:
  static constexpr int64_t kInputsSinceOpset = 10;

  ListArgument starts_;
  ListArgument stops_;
  ListArgument axes_;
};

}  // namespace gs::ops
