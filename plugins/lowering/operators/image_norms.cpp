// Shapes of the normalisations of images, which all keep their input's.
#include "operators/builtin.hpp"
#include "operators/checks.hpp"

namespace gs::lowering {
namespace {

const gs_tensor& KeepImage(Node node, size_t least_rank) {
  const gs_tensor& x = TypedInput(node, 0, kFloats);
  Require(x.shape.rank >= least_rank, "shape ", x.shape, " has fewer than ", least_rank, " axes");
  node.SetOutput(0, x.type, x.shape);
  return x;
}

// Every input but the first is a list of this length.
void RequireStatistics(Node node, int64_t length) {
  for (size_t i = 1; i < node.input_count(); ++i) {
    const gs_shape& shape = TypedInput(node, i, kFloats).shape;
    Require(shape.rank == 1 && MayBeEqual(shape.sizes[0], length), "input ", i, " has shape ",
            shape, ", but must have ", MakeShape({length}));
  }
}

struct NormaliseBatch {
  explicit NormaliseBatch(Node node) {
    RequireSupport(node.Int("spatial", 1) == 1, "spatial=0 is not supported");
    const bool trains = node.Int("training_mode", 0) != 0;
    RequireSupport(trains || node.output_count() == 1,
                   "statistics are given only with training_mode=1");
    RequireSupport(node.opset() >= 7 || node.Int("is_test", 0) != 0, "is_test=0 is not supported");
    RequireArity(node, 5, 0, 3);
  }

  void Infer(Node node) const {
    const gs_shape& x = KeepImage(node, 1).shape;
    RequireStatistics(node, x.rank > 1 ? x.sizes[1] : 1);
    node.SetOutput(1, node.input(3).type, node.input(3).shape);
    node.SetOutput(2, node.input(4).type, node.input(4).shape);
  }
};

struct NormaliseInstances {
  explicit NormaliseInstances(Node node) { RequireArity(node, 3); }
  void Infer(Node node) const { RequireStatistics(node, KeepImage(node, 3).shape.sizes[1]); }
};

struct NormaliseGroups {
  explicit NormaliseGroups(Node node) : groups(node.Int("num_groups")) {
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

struct NormaliseLocally {
  explicit NormaliseLocally(Node node) {
    RequireArity(node, 1);
    Require(node.Int("size") > 0, "size is ", node.Int("size"));
  }
  void Infer(Node node) const { KeepImage(node, 2); }
};

struct NormaliseLengths {
  explicit NormaliseLengths(Node node) : axis(node.Int("axis", -1)) {
    RequireArity(node, 1);
    Require(node.Int("p", 2) == 1 || node.Int("p", 2) == 2, "p must be 1 or 2");
  }
  void Infer(Node node) const { ResolveAxis(axis, KeepImage(node, 1).shape.rank); }

  int64_t axis;
};

struct NormaliseMoments {
  explicit NormaliseMoments(Node node) : axes(node.Ints("axes")) { RequireArity(node, 1); }

  // The default axes are 0, 2 and 3.
  void Infer(Node node) const {
    ResolveAxes(axes.values(), KeepImage(node, axes.length() == 0 ? 4 : 1).shape.rank);
  }

  IntList axes;
};

}  // namespace

void AddImageNormOperators(OperatorSet& set) {
  set.AddOperator<NormaliseBatch>("", "BatchNormalization");
  set.AddOperator<NormaliseInstances>("", "InstanceNormalization");
  set.AddOperator<NormaliseGroups>("", "GroupNormalization", {.first_opset = 18});
  set.AddOperator<NormaliseLocally>("", "LRN");
  set.AddOperator<NormaliseLengths>("", "LpNormalization");
  set.AddOperator<NormaliseMoments>("", "MeanVarianceNormalization", {.first_opset = 9});
}

}  // namespace gs::lowering
