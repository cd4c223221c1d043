// Shapes of the operators that copy elements to other places.
#include "operators/builtin.hpp"
#include "operators/checks.hpp"

namespace gs::lowering {
namespace {

int64_t AddSizes(int64_t a, int64_t b) {
  if (a == 0 || b == 0) return a + b;
  if (a < 0 || b < 0) return GS_UNKNOWN_SIZE;
  int64_t sum = 0;
  Require(!__builtin_add_overflow(a, b, &sum), "the sizes ", a, " and ", b, " are too large");
  return sum;
}

struct Concat {
  explicit Concat(Node node) : axis(node.Int("axis")) { RequireVariadic(node); }

  void Infer(Node node) const {
    const gs_tensor& first = node.input(0);
    gs_shape shape = first.shape;
    const size_t joined = ResolveAxis(axis, shape.rank);
    for (size_t i = 1; i < node.input_count(); ++i) {
      const gs_shape& part = InputLike(node, i, first).shape;
      bool fits = part.rank == shape.rank;
      for (size_t at = 0; fits && at < shape.rank; ++at) {
        int64_t& size = shape.sizes[at];
        fits = at == joined || MayBeEqual(size, part.sizes[at]);
        size = at == joined ? AddSizes(size, part.sizes[at]) : BetterKnown(size, part.sizes[at]);
      }
      Require(fits, "input ", i, " has shape ", part, ", which cannot be joined to ", first.shape,
              " along axis ", axis);
    }
    node.SetOutput(0, first.type, shape);
  }

  int64_t axis;
};

class Split {
 public:
  explicit Split(Node node)
      : axis_(node.Int("axis", 0)), last_may_be_short_(node.Has("num_outputs")) {
    const bool sizes_are_input = node.opset() >= 13;
    RequireArity(node, 1, sizes_are_input ? 1 : 0, kAnyNumber);
    const auto parts = static_cast<int64_t>(node.output_count());
    for (int64_t i = 0; i < parts; ++i) Require(node.HasOutput(i), "output ", i, " is missing");
    Require(node.Int("num_outputs", parts) == parts, "num_outputs is not the number of outputs");
    Require(!last_may_be_short_ || !node.HasInput(1), "it has both split and num_outputs");

    const std::span<const int64_t> sizes = node.Ints("split");
    Require(sizes.empty() || !sizes_are_input, "split must be an input in opset ", node.opset());
    RequireSupport(sizes.size() <= listed_.size(), "split may have at most ", listed_.size(),
                   " entries as an attribute");
    std::copy(sizes.begin(), sizes.end(), listed_.begin());
    listed_count_ = sizes.size();
  }

  void Infer(Node node) const {
    const gs_tensor& data = node.input(0);
    const size_t axis = ResolveAxis(axis_, data.shape.rank);
    for (size_t i = 0; i < node.output_count(); ++i) {
      node.SetOutput(i, data.type, data.shape);
      node.output(i).shape.sizes[axis] = GS_UNKNOWN_SIZE;
    }
    if (node.HasInput(1)) {
      RequireInt64List(node, 1, "split");
      if (node.HasValue(1)) SplitInto(node, axis, Elements<const int64_t>(node.input(1)));
    } else if (listed_count_ > 0) {
      SplitInto(node, axis, std::span(listed_).first(listed_count_));
    } else if (data.shape.sizes[axis] >= 0) {
      SplitEvenly(node, axis);
    }
  }

 private:
  static void SplitInto(Node node, size_t axis, std::span<const int64_t> sizes) {
    Require(sizes.size() == node.output_count(), "split has ", sizes.size(), " entries for ",
            node.output_count(), " outputs");
    int64_t total = 0;
    for (size_t i = 0; i < sizes.size(); ++i) {
      Require(sizes[i] >= 0, "split holds the negative size ", sizes[i]);
      node.output(i).shape.sizes[axis] = sizes[i];
      total = AddSizes(total, sizes[i]);
    }
    const gs_shape& whole = node.input(0).shape;
    Require(MayBeEqual(total, whole.sizes[axis]), "split adds up to ", total,
            ", which is not the size of axis ", axis, " of ", whole);
  }

  void SplitEvenly(Node node, size_t axis) const {
    const gs_shape& whole = node.input(0).shape;
    const auto parts = static_cast<int64_t>(node.output_count());
    int64_t left = whole.sizes[axis];
    const bool even = left % parts == 0;
    const int64_t each = left / parts + (even ? 0 : 1);
    Require(even || (last_may_be_short_ && left / each >= parts - 1), "axis ", axis, " of ", whole,
            " does not split into ", parts, " equal parts");
    for (int64_t i = 0; i < parts; ++i) {
      left -= node.output(i).shape.sizes[axis] = std::min(each, left);
    }
  }

  int64_t axis_;
  bool last_may_be_short_;
  size_t listed_count_ = 0;
  std::array<int64_t, 256> listed_{};
};

struct Slice {
  explicit Slice(Node node) : rule(node) {
    if (node.opset() >= 10) {
      RequireArity(node, 3, 2);
    } else {
      RequireArity(node, 1);
      Require(node.Has("starts") && node.Has("ends"), "starts or ends is missing");
    }
  }

  void Infer(Node node) const {
    const auto ranges = rule.Ranges(node);
    gs_shape shape = node.input(0).shape;
    for (size_t axis = 0; axis < shape.rank; ++axis) shape.sizes[axis] = ranges[axis].count;
    node.SetOutput(0, node.input(0).type, shape);
  }

  SliceRule rule;
};

struct Transpose {
  explicit Transpose(Node node) : order(node, "perm") { RequireArity(node, 1); }

  void Infer(Node node) const {
    node.SetOutput(0, node.input(0).type, order.Apply(node.input(0).shape));
  }

  Permutation order;
};

struct Expand {
  explicit Expand(Node node) { RequireArity(node, 2); }

  void Infer(Node node) const {
    const gs_tensor& data = node.input(0);
    node.SetOutput(0, data.type, Broadcast(data.shape, ShapeFromInput(node, 1)));
  }
};

void AppendAxes(gs_shape& target, const gs_shape& source, size_t first, size_t last) {
  for (size_t axis = first; axis < last; ++axis) Append(target, source.sizes[axis]);
}

struct Gather {
  explicit Gather(Node node) : axis(node.Int("axis", 0)) { RequireArity(node, 2); }

  void Infer(Node node) const {
    const gs_tensor& data = node.input(0);
    const gs_shape& indices = TypedInput(node, 1, kIndices).shape;
    const size_t indexed = ResolveAxis(axis, data.shape.rank);
    gs_shape shape = SubShape(data.shape, 0, indexed);
    AppendAxes(shape, indices, 0, indices.rank);
    AppendAxes(shape, data.shape, indexed + 1, data.shape.rank);
    node.SetOutput(0, data.type, shape);
  }

  int64_t axis;
};

struct GatherElements {
  explicit GatherElements(Node node) : axis(node.Int("axis", 0)) { RequireArity(node, 2); }

  void Infer(Node node) const { node.SetOutput(0, node.input(0).type, ElementIndices(node, axis)); }

  int64_t axis;
};

struct GatherND {
  explicit GatherND(Node node) : batch_axes(node.Int("batch_dims", 0)) {
    RequireArity(node, 2);
    Require(batch_axes >= 0, "batch_dims is negative");
  }

  void Infer(Node node) const {
    const gs_tensor& data = node.input(0);
    const gs_shape& indices = TypedInput(node, 1, kIndices).shape;
    const auto batches = static_cast<size_t>(batch_axes);
    const int64_t depth = SizeFromEnd(indices, 1);
    RequireSupport(depth >= 0, "the output's rank depends on the last size of ", indices);
    const size_t first_copied = batches + static_cast<size_t>(depth);
    bool fits = batches < indices.rank && depth > 0 && first_copied <= data.shape.rank;
    for (size_t axis = 0; fits && axis < batches; ++axis) {
      fits = MayBeEqual(indices.sizes[axis], data.shape.sizes[axis]);
    }
    Require(fits, "indices of shape ", indices, " do not fit data of shape ", data.shape,
            " with batch_dims ", batch_axes);
    gs_shape shape = SubShape(indices, 0, indices.rank - 1);
    AppendAxes(shape, data.shape, first_copied, data.shape.rank);
    node.SetOutput(0, data.type, shape);
  }

  int64_t batch_axes;
};

}  // namespace

void AddMovementOperators(OperatorSet& set) {
  constexpr uint64_t kMoves = GS_OPERATOR_MOVES_ONLY;
  set.AddOperator<Concat>("", "Concat", {.first_opset = 4, .flags = kMoves});
  set.AddOperator<Split>("", "Split",
                         {.first_opset = 2, .flags = kMoves, .value_inputs = Inputs({1})});
  set.AddOperator<Slice>("", "Slice", {.flags = kMoves, .value_inputs = Inputs({1, 2, 3, 4})});
  set.AddOperator<Transpose>("", "Transpose", {.flags = kMoves});
  set.AddOperator<Expand>("", "Expand",
                          {.first_opset = 8, .flags = kMoves, .value_inputs = Inputs({1})});
  set.AddOperator<Gather>("", "Gather", {.flags = kMoves});
  set.AddOperator<GatherElements>("", "GatherElements", {.first_opset = 11});
  set.AddOperator<GatherND>("", "GatherND", {.first_opset = 11});
}

}  // namespace gs::lowering
