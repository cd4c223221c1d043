// Shapes of the operators that pad, repeat, mask or reorder the elements of one tensor.
#include "gearshift/cpp/movement_rules.hpp"
#include "operators/builtin.hpp"
#include "operators/checks.hpp"

namespace gs::lowering {
namespace {

int64_t ScaledSize(int64_t size, int64_t factor) {
  return SizeProduct(MakeShape({size, factor})).size();
}

struct TileShape {
  explicit TileShape(Node node) { RequireArity(node, 2); }

  void Infer(Node node) const {
    const gs_tensor& data = node.input(0);
    const IntList repeats = IntList::OfInput(node, 1);
    Require(MayBeEqual(repeats.length(), static_cast<int64_t>(data.shape.rank)), "repeats has ",
            repeats.length(), " entries for shape ", data.shape);
    gs_shape shape = UnknownShape(data.shape.rank);
    for (size_t axis = 0; axis < repeats.values().size(); ++axis) {
      const int64_t times = repeats.values()[axis];
      Require(times >= 0, "repeats holds the negative number ", times);
      shape.sizes[axis] = ScaledSize(data.shape.sizes[axis], times);
    }
    node.SetOutput(0, data.type, shape);
  }
};

struct Pad {
  explicit Pad(Node node) : rule(node) {
    const bool has_inputs = node.opset() >= PadRule::kInputsSinceOpset;
    RequireArity(node, has_inputs ? 2 : 1, has_inputs ? 2 : 0);
    Require(node.Has("pads") != has_inputs, "pads must be an ", has_inputs ? "input" : "attribute",
            " in opset ", node.opset());
  }

  void Infer(Node node) const {
    const gs_tensor& data = node.input(0);
    if (node.HasInput(1)) RequireInt64List(node, 1, "pads");
    if (node.HasInput(2)) {
      InputLike(node, 2, data);
      RequireOneElement(node, 2);
    }
    const PaddedAxes axes = rule.Axes(node);
    gs_shape shape = data.shape;
    for (size_t axis = 0; axis < shape.rank; ++axis) {
      shape.sizes[axis] = axes[axis].size;
      Require(rule.mode() == PadMode::kConstant || axes[axis].kept > 0 || axes[axis].size <= 0,
              "axis ", axis, " of ", data.shape, " has no elements to pad with");
    }
    node.SetOutput(0, data.type, shape);
  }

  PadRule rule;
};

struct CenterCropPad {
  explicit CenterCropPad(Node node) : axes(node.Ints("axes")) { RequireArity(node, 2); }

  void Infer(Node node) const {
    gs_shape shape = node.input(0).shape;
    const IntList wanted = IntList::OfInput(node, 1);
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
    node.SetOutput(0, node.input(0).type, shape);
  }

  IntList axes;
};

struct Trilu {
  explicit Trilu(Node node) { RequireArity(node, 1, 1); }

  void Infer(Node node) const {
    const gs_tensor& data = node.input(0);
    Require(data.shape.rank >= 2, "input 0 has shape ", data.shape, ", which holds no matrix");
    if (node.HasInput(1)) {
      Require(node.input(1).type == GS_INT64, "k is ", TypeName(node.input(1).type), ", not int64");
      RequireOneElement(node, 1);
    }
    node.SetOutput(0, data.type, data.shape);
  }
};

// DepthToSpace and SpaceToDepth.
class BlockMove {
 public:
  explicit BlockMove(Node node)
      : block_(node.Int("blocksize")), to_space_(node.op() == "DepthToSpace") {
    RequireArity(node, 1);
    Require(block_ > 0, "blocksize is ", block_);
    const std::string_view mode = node.String("mode", "DCR");
    Require(mode == "DCR" || mode == "CRD", "mode is '", mode, "', not DCR or CRD");
  }

  void Infer(Node node) const {
    const gs_tensor& data = node.input(0);
    Require(data.shape.rank == 4, "input 0 has shape ", data.shape, ", but must have 4 axes");
    gs_shape shape = data.shape;
    for (size_t axis = 1; axis < shape.rank; ++axis) {
      const bool is_depth = axis == 1;
      const int64_t factor = is_depth ? ScaledSize(block_, block_) : block_;
      int64_t& size = shape.sizes[axis];
      if (is_depth != to_space_) {
        size = ScaledSize(size, factor);
      } else {
        Require(size < 0 || size % factor == 0, "axis ", axis, " of ", data.shape,
                " is not a multiple of ", factor);
        size = size < 0 ? GS_UNKNOWN_SIZE : size / factor;
      }
    }
    node.SetOutput(0, data.type, shape);
  }

 private:
  int64_t block_;
  bool to_space_;
};

struct ReverseSequence {
  explicit ReverseSequence(Node node) : batch_axis(node.Int("batch_axis", 1)) {
    RequireArity(node, 2);
    Require((batch_axis == 0 || batch_axis == 1) && node.Int("time_axis", 0) == 1 - batch_axis,
            "of batch_axis and time_axis, one must be 0 and the other 1");
  }

  void Infer(Node node) const {
    const gs_tensor& data = node.input(0);
    const int64_t lengths = RequireInt64List(node, 1, "sequence_lens");
    Require(data.shape.rank >= 2 && MayBeEqual(lengths, data.shape.sizes[batch_axis]),
            "sequence_lens of shape ", node.input(1).shape, " does not fit shape ", data.shape);
    node.SetOutput(0, data.type, data.shape);
  }

  int64_t batch_axis;
};

// It keeps every element. Inputs 1 and 2 are the ratio and the training mode.
struct Dropout {
  explicit Dropout(Node node) { RequireArity(node, 1, node.opset() >= 12 ? 2 : 0, 2); }

  void Infer(Node node) const {
    const gs_tensor& data = TypedInput(node, 0, kFloats);
    for (size_t input = 1; input <= 2; ++input) {
      if (!node.HasInput(input)) continue;
      TypedInput(node, input, input == 1 ? kFloats : kBooleans);
      RequireOneElement(node, input);
    }
    // A model that always trains is refused at load, without waiting for a request's ratio.
    const auto is_known = [&](size_t input) {
      return node.HasInput(input) && node.HasValue(input);
    };
    const auto is_zero = [&](size_t input) { return ElementKeys(node.input(input)).IsZero(0); };
    const bool trains = is_known(2) && !is_zero(2);
    RequireSupport(!trains || (is_known(1) && is_zero(1)),
                   "training_mode is supported only with a ratio that is known to be 0");
    node.SetOutput(0, data.type, data.shape);
    node.SetOutput(1, node.opset() >= 10 ? GS_BOOL : data.type, data.shape);
  }
};

}  // namespace

void AddArrangementOperators(OperatorSet& set) {
  constexpr uint64_t kMoves = GS_OPERATOR_MOVES_ONLY;
  set.AddOperator<TileShape>("", "Tile",
                             {.first_opset = 6, .flags = kMoves, .value_inputs = Inputs({1})});
  set.AddOperator<Pad>("", "Pad", {.first_opset = 2, .value_inputs = Inputs({1, 3})});
  set.AddOperator<CenterCropPad>("", "CenterCropPad",
                                 {.first_opset = 18, .value_inputs = Inputs({1})});
  set.AddOperator<Trilu>("", "Trilu", {.first_opset = 14});
  set.AddOperator<BlockMove>("", "DepthToSpace", {.flags = kMoves});
  set.AddOperator<BlockMove>("", "SpaceToDepth", {.flags = kMoves});
  set.AddOperator<ReverseSequence>("", "ReverseSequence", {.first_opset = 10});
  set.AddOperator<Dropout>("", "Dropout", {.first_opset = 7, .value_inputs = Inputs({1, 2})});
}

}  // namespace gs::lowering
