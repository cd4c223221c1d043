// The normalisations of images, which all keep their input's shape.
#pragma once

#include "gearshift/ops/checks.hpp"
#include "gearshift/ops/lists.hpp"
#include "gearshift/ops/windows/window.hpp"

namespace gs::ops {

inline const gs_tensor& KeepImage(Node node, size_t least_rank) {
  const gs_tensor& x = TypedInput(node, 0, kFloats);
  Require(x.shape.rank >= least_rank, "shape ", x.shape, " has fewer than ", least_rank, " axes");
  node.SetOutput(0, x.type, x.shape);
  return x;
}

// Every input but the first is a list of this length.
inline void RequireStatistics(Node node, int64_t length) {
  for (size_t i = 1; i < node.input_count(); ++i) {
    const gs_shape& shape = TypedInput(node, i, kFloats).shape;
    Require(shape.rank == 1 && MayBeEqual(shape.sizes[0], length), "input ", i, " has shape ",
            shape, ", but must have ", MakeShape({length}));
  }
}

// (x - mean) / sqrt(variance + epsilon) * scale + bias
struct AffineNormalization {
  enum Input : size_t { kX, kScale, kBias };

  explicit AffineNormalization(Attributes given) : epsilon(given.Float("epsilon", 1e-5F)) {}

  float epsilon;
};

struct BatchNormalization : AffineNormalization {
  enum Statistic : size_t { kMean = kBias + 1, kVariance };  // Two more inputs.
  enum Output : size_t { kRunningMean = 1, kRunningVariance };

  explicit BatchNormalization(Attributes given)
      : AffineNormalization(given),
        momentum(given.Float("momentum", 0.9F)),
        trains(given.Flag("training_mode")),
        is_test(given.Flag("is_test")) {
    RequireSupport(given.Int("spatial", 1) == 1, "spatial=0 is not supported");
  }

  void Check(Node node) const {
    RequireSupport(trains || node.output_count() == 1,
                   "statistics are given only with training_mode=1");
    RequireSupport(node.opset() >= 7 || is_test, "is_test=0 is not supported");
    RequireArity(node, 5, 0, 3);
  }

  static void Infer(Node node) {
    const gs_shape& x = KeepImage(node, 1).shape;
    RequireStatistics(node, x.rank > 1 ? x.sizes[1] : 1);
    node.SetOutput(kRunningMean, node.input(kMean).type, node.input(kMean).shape);
    node.SetOutput(kRunningVariance, node.input(kVariance).type, node.input(kVariance).shape);
  }

  float momentum;
  bool trains;
  bool is_test;  // Of the opsets before 7.
};

// It has a group for each channel.
struct InstanceNormalization : AffineNormalization {
  explicit InstanceNormalization(Attributes given) : AffineNormalization(given), layout(given) {}

  static void Check(Node node) { RequireArity(node, 3); }
  void Infer(Node node) const {
    RequireStatistics(node, layout.Channels(KeepImage(node, 3).shape));
  }

  ImageLayout layout;
};

// Before opset 21 a group's channels share their scale and bias.
struct GroupNormalization : AffineNormalization {
  explicit GroupNormalization(Attributes given)
      : AffineNormalization(given), groups(given.Int("num_groups")) {
    given.Ignore({"stash_type"});
  }

  void Check(Node node) const {
    RequireArity(node, 3);
    Require(groups > 0, "num_groups is ", groups);
  }

  void Infer(Node node) const {
    const int64_t channels = KeepImage(node, 2).shape.sizes[1];
    Require(channels < 0 || channels % groups == 0, channels, " channels do not divide into ",
            groups, " groups");
    RequireStatistics(node, node.opset() >= 21 ? channels : groups);
  }

  int64_t groups;
};

// LRN.
struct LocalResponseNormalization {
  explicit LocalResponseNormalization(Attributes given)
      : size(given.Int("size")),
        alpha(given.Float("alpha", 1e-4F)),
        beta(given.Float("beta", 0.75F)),
        bias(given.Float("bias", 1)) {}

  void Check(Node node) const {
    RequireArity(node, 1);
    Require(size > 0, "size is ", size);
  }

  static void Infer(Node node) { KeepImage(node, 2); }

  int64_t size;
  float alpha;
  float beta;
  float bias;
};

struct LpNormalization {
  explicit LpNormalization(Attributes given) : axis(given.Int("axis", -1)), p(given.Int("p", 2)) {}

  void Check(Node node) const {
    RequireArity(node, 1);
    Require(p == 1 || p == 2, "p must be 1 or 2");
  }

  void Infer(Node node) const { ResolveAxis(axis, KeepImage(node, 1).shape.rank); }

  int64_t axis;
  int64_t p;
};

struct MeanVarianceNormalization {
  explicit MeanVarianceNormalization(Attributes given) : axes(given.Ints("axes")) {
    if (axes.length() == 0) axes = IntList(std::array<int64_t, 3>{0, 2, 3});
  }

  static void Check(Node node) { RequireArity(node, 1); }
  void Infer(Node node) const { ResolveAxes(axes.values(), KeepImage(node, 1).shape.rank); }

  IntList axes;
};

}  // namespace gs::ops
