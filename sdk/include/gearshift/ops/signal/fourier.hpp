// DFT and STFT. A last axis of 2 holds complex numbers, and one of 1 holds real ones.
#pragma once

#include "gearshift/ops/signal/scalars.hpp"

namespace gs::ops {

inline void RequireNumberAxis(const gs_shape& signal, bool must_be_real) {
  const int64_t parts = SizeFromEnd(signal, 1);
  Require(signal.rank >= 2 && (MayBeEqual(parts, 1) || parts == 2), "the signal has shape ", signal,
          ", but needs a last axis of 1 for real numbers or 2 for complex ones");
  Require(!must_be_real || parts != 2, "onesided needs a real signal");
}

struct Dft {
  enum Input : size_t { kSignal, kLength, kAxis };
  static constexpr uint64_t kValueInputs = Inputs({kLength, kAxis});
  static constexpr int64_t kAxisInputOpset = 20;

  explicit Dft(Attributes given)
      : inverse(given.Flag("inverse")),
        onesided(given.Flag("onesided")),
        axis(given.Int("axis", given.opset() < kAxisInputOpset ? 1 : -2)) {}

  static void Check(Node node) { RequireArity(node, 1, node.opset() < kAxisInputOpset ? 1 : 2); }

  void Infer(Node node) const {
    const gs_tensor& x = TypedInput(node, kSignal, kFloats);
    RequireNumberAxis(x.shape, onesided && !inverse);
    gs_shape shape = UnknownShape(x.shape.rank);
    if (!node.HasInput(kAxis) || IntegerInput(node, kAxis)) {
      const int64_t length = Length(node);
      shape = WithSize(x.shape, Axis(node), onesided && !inverse ? OneSidedBins(length) : length);
    }
    node.SetOutput(0, x.type, WithSize(shape, shape.rank - 1, onesided && inverse ? 1 : 2));
  }

  size_t Axis(Node node) const {
    const size_t rank = node.input(kSignal).shape.rank;
    const size_t resolved =
        ResolveAxis(node.HasInput(kAxis) ? IntegerInput(node, kAxis).value_or(axis) : axis, rank);
    Require(resolved + 1 < rank, "the last axis holds the parts of a number, and not a signal");
    return resolved;
  }

  // Of the whole transform, of which a one-sided spectrum holds half.
  int64_t Length(Node node) const {
    if (node.HasInput(kLength)) return SizeInput(node, kLength, "dft_length");
    int64_t length = node.input(kSignal).shape.sizes[Axis(node)];
    if (onesided && inverse)
      length = length < 0 ? GS_UNKNOWN_SIZE : 2 * std::max<int64_t>(length - 1, 0);
    Require(length != 0, "the signal is too short to transform");
    return length;
  }

  bool inverse;
  bool onesided;
  int64_t axis;  // Unless an input gives it.
};

struct Stft {
  enum Input : size_t { kSignal, kStep, kWindow, kLength };
  static constexpr uint64_t kValueInputs = Inputs({kStep, kLength});

  explicit Stft(Attributes given) : onesided(given.Flag("onesided", true)) {}

  static void Check(Node node) { RequireArity(node, 2, 2); }

  void Infer(Node node) const {
    const gs_tensor& x = TypedInput(node, kSignal, kFloats);
    // torch leaves out the last axis of a real signal.
    if (x.shape.rank != 2) {
      RequireShape("the signal", x.shape, UnknownShape(3));
      RequireNumberAxis(x.shape, onesided);
    }
    const int64_t samples = x.shape.sizes[1];
    const int64_t step = SizeInput(node, kStep, "frame_step");
    const int64_t length = Length(node);
    int64_t frames = GS_UNKNOWN_SIZE;
    if (std::min({samples, step, length}) >= 0) {
      Require(length > 0 && length <= samples, "a frame of ", length,
              " samples does not fit a signal of ", samples);
      frames = (samples - length) / step + 1;
    }
    node.SetOutput(
        0, x.type,
        MakeShape({x.shape.sizes[0], frames, onesided ? OneSidedBins(length) : length, 2}));
  }

  // Of a frame.
  static int64_t Length(Node node) {
    int64_t length = node.HasInput(kWindow) ? GS_UNKNOWN_SIZE : node.input(kSignal).shape.sizes[1];
    if (node.HasInput(kLength)) length = SizeInput(node, kLength, "frame_length");
    if (!node.HasInput(kWindow)) return length;
    const gs_shape& window = InputLike(node, kWindow, node.input(kSignal)).shape;
    RequireShape("the window", window, MakeShape({length}));
    return BetterKnown(length, window.sizes[0]);
  }

  bool onesided;
};

}  // namespace gs::ops
