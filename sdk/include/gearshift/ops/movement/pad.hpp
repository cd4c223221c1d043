// Pad and CenterCropPad.
#pragma once

#include "gearshift/ops/checks.hpp"
#include "gearshift/ops/lists.hpp"

namespace gs::ops {

enum class PadMode : uint8_t { kConstant, kReflect, kEdge, kWrap };

// What becomes of one axis: `kept` elements from `first` on, behind `before` new ones.
struct PaddedAxis {
  int64_t first = 0;
  int64_t kept = 0;
  int64_t before = 0;
  int64_t size = GS_UNKNOWN_SIZE;
};

using PaddedAxes = std::array<PaddedAxis, GS_MAX_RANK>;

// A negative amount removes elements, and does so before any are added.
inline PaddedAxis PadAxis(int64_t size, int64_t before, int64_t after) {
  constexpr auto kLimit = static_cast<int64_t>(kMaxTensorBytes);
  Require(std::min(before, after) >= -kLimit && std::max(before, after) <= kLimit, "the pads ",
          before, " and ", after, " are too large");
  if (size < 0) return {.size = before + after == 0 ? size : GS_UNKNOWN_SIZE};
  const int64_t padded = size + before + after;
  Require(padded >= 0, "the pads ", before, " and ", after, " remove more than a size of ", size);
  const int64_t first = std::max<int64_t>(-before, 0);
  return {.first = std::min(first, size),
          .kept = std::max<int64_t>(size - first + std::min<int64_t>(after, 0), 0),
          .before = std::clamp<int64_t>(before, 0, padded),
          .size = padded};
}

// The pads and the constant are attributes before opset 11.
class Pad {
 public:
  enum Input : size_t { kData, kPads, kConstant, kAxes };
  static constexpr uint64_t kValueInputs = Inputs({kPads, kAxes});

  explicit Pad(Attributes given)
      : mode_(given.Choice<PadMode>("mode", {"constant", "reflect", "edge", "wrap"})),
        has_inputs_(given.opset() >= 11),
        constant_(given.Float("value", 0)) {
    constexpr std::string_view kName = "pads";
    const std::span<const int64_t> pads = given.Ints(kName, !has_inputs_);
    Require(!has_inputs_ || !given.Has(kName), "pads must be an input in opset ", given.opset());
    Require(pads.size() <= listed_.size(), "pads has ", pads.size(), " entries");
    std::copy(pads.begin(), pads.end(), listed_.begin());
    listed_count_ = pads.size();
    given.Ignore({"paddings"});  // Opset 1's name.
  }

  PadMode mode() const { return mode_; }
  float constant() const { return constant_; }  // For a node without that input.

  void Check(Node node) const { RequireArity(node, has_inputs_ ? 2 : 1, has_inputs_ ? 2 : 0); }

  void Infer(Node node) const {
    const gs_tensor& data = node.input(kData);
    if (node.HasInput(kPads)) RequireInt64List(node, kPads, "pads");
    if (node.HasInput(kConstant)) {
      InputLike(node, kConstant, data);
      RequireOneElement(node, kConstant);
    }
    const PaddedAxes axes = Axes(node);
    gs_shape shape = data.shape;
    for (size_t axis = 0; axis < shape.rank; ++axis) {
      shape.sizes[axis] = axes[axis].size;
      Require(mode_ == PadMode::kConstant || axes[axis].kept > 0 || axes[axis].size <= 0, "axis ",
              axis, " of ", data.shape, " has no elements to pad with");
    }
    node.SetOutput(0, data.type, shape);
  }

  // One entry for each axis of the input.
  PaddedAxes Axes(Node node) const {
    const gs_shape& shape = node.input(kData).shape;
    const IntList axes = IntList::OfInput(node, kAxes);
    PaddedAxes result;
    if (!axes.known()) return result;
    const bool has_axes = node.HasInput(kAxes);
    const AxisSet named = has_axes ? ResolveAxes(axes.values(), shape.rank) : AxisSet().set();
    for (size_t axis = 0; axis < shape.rank; ++axis) {
      if (!named[axis]) result[axis] = PadAxis(shape.sizes[axis], 0, 0);
    }
    if (node.HasInput(kPads) && !node.HasValue(kPads)) return result;

    const std::span<const int64_t> pads = node.HasInput(kPads)
                                              ? Elements<const int64_t>(node.input(kPads))
                                              : std::span(listed_).first(listed_count_);
    const size_t count = has_axes ? axes.values().size() : shape.rank;
    Require(pads.size() == 2 * count, "pads has ", pads.size(), " entries for ", count, " axes");
    for (size_t i = 0; i < count; ++i) {
      const size_t axis = has_axes ? ResolveAxis(axes.values()[i], shape.rank) : i;
      result[axis] = PadAxis(shape.sizes[axis], pads[i], pads[count + i]);
    }
    return result;
  }

 private:
  PadMode mode_;
  bool has_inputs_;
  float constant_;
  size_t listed_count_ = 0;
  std::array<int64_t, size_t{2} * GS_MAX_RANK> listed_{};
};

struct CenterCropPad {
  enum Input : size_t { kData, kShape };
  static constexpr uint64_t kValueInputs = Inputs({kShape});

  explicit CenterCropPad(Attributes given) : axes(given.Ints("axes")) {}

  static void Check(Node node) { RequireArity(node, 2); }

  void Infer(Node node) const {
    gs_shape shape = node.input(kData).shape;
    const IntList wanted = IntList::OfInput(node, kShape);
    const std::span<const int64_t> named = axes.values();
    ResolveAxes(named, shape.rank);
    const size_t count = named.empty() ? shape.rank : named.size();
    Require(MayBeEqual(wanted.length(), static_cast<int64_t>(count)), "shape has ", wanted.length(),
            " entries for ", count, " axes");
    for (size_t i = 0; i < count; ++i) {
      const int64_t size = wanted.known() ? wanted.values()[i] : GS_UNKNOWN_SIZE;
      Require(!wanted.known() || size >= 0, "shape holds the negative size ", size);
      shape.sizes[named.empty() ? i : ResolveAxis(named[i], shape.rank)] = size;
    }
    node.SetOutput(0, node.input(kData).type, shape);
  }

  IntList axes;
};

}  // namespace gs::ops
