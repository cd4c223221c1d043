// Shapes of the operators that give the same bytes another shape or type.
#include "graph/symbol.hpp"
#include "operators/builtin.hpp"
#include "operators/checks.hpp"

namespace gs::lowering {
namespace {

constexpr int64_t kAxesAreInputSinceOpset = 13;

struct Identity {
  explicit Identity(Node node) { RequireArity(node, 1); }
  void Infer(Node node) const { node.SetOutput(0, node.input(0).type, node.input(0).shape); }
};

struct BitCast {
  explicit BitCast(Node node) : type(TypeFromAttribute(node.Int("to"))) { RequireArity(node, 1); }

  void Infer(Node node) const {
    const gs_tensor& data = node.input(0);
    Require(ElementBytes(data.type) == ElementBytes(type), TypeName(data.type), " and ",
            TypeName(type), " differ in size");
    RequireSupport(type != GS_BOOL || data.type == GS_BOOL, "not every byte is a bool");
    node.SetOutput(0, type, data.shape);
  }

  gs_type type;
};

// The size that makes the product of `taken` that of `whole`. Nothing if there is none.
std::optional<int64_t> Quotient(gs_shape whole, gs_shape taken) {
  // Equal symbols cancel.
  for (int64_t& size : std::span(taken.sizes, taken.rank)) {
    if (size >= GS_UNKNOWN_SIZE) continue;
    int64_t* const last = whole.sizes + whole.rank;
    int64_t* const twin = std::find(whole.sizes, last, size);
    if (twin != last) size = *twin = 1;
  }
  SizeProduct dividend(whole);
  const SizeProduct divisor(taken);
  if (divisor.known == 0) return std::nullopt;
  if (divisor.unknown.rank > 0) return GS_UNKNOWN_SIZE;
  if (dividend.known % divisor.known != 0) {
    return dividend.unknown.rank > 0 ? std::optional<int64_t>(GS_UNKNOWN_SIZE) : std::nullopt;
  }
  dividend.known /= divisor.known;
  return dividend.size();
}

class Reshape {
 public:
  explicit Reshape(Node node) : allows_zero_(node.Int("allowzero", 0) != 0) {
    RequireArity(node, 2);
  }

  void Infer(Node node) const {
    const gs_tensor& data = node.input(0);
    const IntList request = IntList::OfInput(node, 1);
    node.SetOutput(0, data.type,
                   request.known() ? Resolve(data.shape, MakeShape(request.values()))
                                   : UnknownShape(RankDecidingLength(request)));
  }

 private:
  static constexpr int64_t kTheRest = -1;

  gs_shape Resolve(const gs_shape& input, const gs_shape& request) const {
    gs_shape output = request;
    // The sizes of each side that -1 must balance. One that is copied drops out of both, so an
    // empty batch leaves the rest well defined.
    gs_shape whole = input;
    gs_shape taken = request;
    std::optional<size_t> rest;
    for (size_t axis = 0; axis < request.rank; ++axis) {
      const int64_t size = request.sizes[axis];
      const bool in_input = axis < input.rank;
      if (size == kTheRest) {
        Require(!rest, "the new shape holds -1 twice");
        rest = axis;
        taken.sizes[axis] = 1;
      } else if (!allows_zero_ && (size == 0 || (in_input && size == input.sizes[axis]))) {
        Require(in_input, "the 0 at axis ", axis, " of the new shape copies nothing from ", input);
        output.sizes[axis] = input.sizes[axis];
        whole.sizes[axis] = taken.sizes[axis] = 1;
      } else if (!IsSymbol(size)) {
        Require(size >= 0, "the new shape holds the negative size ", size);
      } else if (!allows_zero_) {
        // A run may find it 0, and then it stands for the input's size.
        output.sizes[axis] = taken.sizes[axis] = GS_UNKNOWN_SIZE;
      }
    }

    bool fits = false;
    if (!rest) {
      fits = MayBeEqual(SizeProduct(input).size(), SizeProduct(output).size());
    } else if (const std::optional<int64_t> size = Quotient(whole, taken)) {
      output.sizes[*rest] = *size;
      fits = true;
    }
    Require(fits, "cannot reshape ", input, " to ", request);
    return output;
  }

  bool allows_zero_;
};

struct Flatten {
  explicit Flatten(Node node) : axis(node.Int("axis", 1)) { RequireArity(node, 1); }

  void Infer(Node node) const {
    const gs_tensor& data = node.input(0);
    const size_t rank = data.shape.rank;
    const size_t cut = axis == static_cast<int64_t>(rank) ? rank : ResolveAxis(axis, rank);
    node.SetOutput(0, data.type,
                   MakeShape({SizeProduct(SubShape(data.shape, 0, cut)).size(),
                              SizeProduct(SubShape(data.shape, cut, rank)).size()}));
  }

  int64_t axis;
};

struct Squeeze {
  explicit Squeeze(Node node) : axes(node, "axes", 1, kAxesAreInputSinceOpset) {
    RequireArity(node, 1, 1);
  }

  void Infer(Node node) const {
    const gs_tensor& data = node.input(0);
    const IntList list = axes.Read(node);
    const size_t count = RankDecidingLength(list);
    Require(count <= data.shape.rank, "cannot remove ", count, " axes of ", data.shape);
    if (!list.known()) {
      node.SetOutput(0, data.type, UnknownShape(data.shape.rank - count));
      return;
    }
    RequireSupport(count > 0 || IsStatic(data.shape),
                   "without axes, the output's rank depends on the unknown sizes of ", data.shape);
    const AxisSet named = ResolveAxes(list.values(), data.shape.rank);
    gs_shape shape{};
    for (size_t axis = 0; axis < data.shape.rank; ++axis) {
      const int64_t size = data.shape.sizes[axis];
      const bool removed = count > 0 ? named[axis] : size == 1;
      Require(!removed || MayBeEqual(size, 1), "axis ", axis, " of ", data.shape, " is not 1");
      if (!removed) Append(shape, size);
    }
    node.SetOutput(0, data.type, shape);
  }

  ListArgument axes;
};

struct Unsqueeze {
  explicit Unsqueeze(Node node) : axes(node, "axes", 1, kAxesAreInputSinceOpset) {
    RequireArity(node, 1, 1);
    Require(node.HasInput(1) || node.Has("axes"), "axes is missing");
  }

  void Infer(Node node) const {
    const gs_tensor& data = node.input(0);
    const IntList list = axes.Read(node);
    gs_shape shape = UnknownShape(data.shape.rank + RankDecidingLength(list));
    if (list.known()) {
      const AxisSet added = ResolveAxes(list.values(), shape.rank);
      const int64_t* next = data.shape.sizes;
      for (size_t axis = 0; axis < shape.rank; ++axis) {
        shape.sizes[axis] = added[axis] ? 1 : *next++;
      }
    }
    node.SetOutput(0, data.type, shape);
  }

  ListArgument axes;
};

}  // namespace

void AddViewOperators(OperatorSet& set) {
  constexpr uint64_t kView = GS_OPERATOR_VIEW | GS_OPERATOR_MOVES_ONLY;
  set.AddOperator<Identity>("", "Identity", {.flags = kView});
  set.AddOperator<BitCast>("", "BitCast", {.first_opset = 26});  // A view keeps its type.
  set.AddOperator<Flatten>("", "Flatten", {.flags = kView});
  set.AddOperator<Reshape>("", "Reshape",
                           {.first_opset = 5, .flags = kView, .value_inputs = Inputs({1})});
  set.AddOperator<Squeeze>("", "Squeeze", {.flags = kView, .value_inputs = Inputs({1})});
  set.AddOperator<Unsqueeze>("", "Unsqueeze", {.flags = kView, .value_inputs = Inputs({1})});
}

}  // namespace gs::lowering
