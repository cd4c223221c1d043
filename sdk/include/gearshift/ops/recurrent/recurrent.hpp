// RNN, GRU, LSTM and com.microsoft.DynamicQuantizeLSTM.
#pragma once

#include <array>
#include <limits>

#include "gearshift/ops/checks.hpp"
#include "gearshift/ops/recurrent/gate_functions.hpp"

namespace gs::ops {

struct Recurrent {
  enum Input : size_t {
    kX,
    kW,
    kR,
    kBias,
    kLengths,
    kInitialH,
    kInitialC,
    kPeepholes,
    kWScale,
    kWZero,
    kRScale,
    kRZero
  };
  enum Output : size_t { kY, kLastH, kLastC };
  enum class Cell : uint8_t { kRnn, kGru, kLstm };
  enum class Direction : uint8_t { kForward, kReverse, kBoth };

  explicit Recurrent(Attributes given)
      : cell(CellOf(given.op())),
        direction(given.Choice<Direction>("direction", {"forward", "reverse", "bidirectional"})),
        is_quantised(given.is_microsoft()),
        batch_first(!is_quantised && given.Flag("layout")),
        couples_gates(cell == Cell::kLstm && given.Flag("input_forget")),
        resets_after(cell == Cell::kGru && given.Flag("linear_before_reset")),
        clip(given.Float("clip", std::numeric_limits<float>::infinity())),
        width(given.Int("hidden_size", GS_UNKNOWN_SIZE)) {
    if (!is_quantised) given.Ignore({"output_sequence"});  // Y is written if the node has it.
    ReadFunctions(GateFunctionReader(given));
  }

  size_t directions() const { return direction == Direction::kBoth ? 2 : 1; }
  size_t gates() const { return std::array<size_t, 3>{1, 3, 4}[static_cast<size_t>(cell)]; }

  void Check(Node node) const {
    const bool is_lstm = cell == Cell::kLstm;
    const size_t last_input = is_lstm ? kPeepholes : kInitialH;
    Require(node.input_count() <= (is_quantised ? kRZero : last_input) + 1 &&
                node.output_count() <= (is_lstm ? kLastC : kLastH) + 1,
            "it has too many inputs or outputs");
    Require(clip > 0, "clip is ", clip, ", but must be above 0");
    Require(!node.Has("hidden_size") || width > 0, "hidden_size is ", width);
  }

  void Infer(Node node) const {
    const gs_tensor& x = TypedInput(node, kX, is_quantised ? kOnlyFloat32 : kFloats);
    RequireShape("X", x.shape, UnknownShape(3));
    const int64_t steps = x.shape.sizes[batch_first ? 1 : 0];
    const int64_t batch = x.shape.sizes[batch_first ? 0 : 1];
    const auto sides = static_cast<int64_t>(directions());
    const int64_t hidden =
        BetterKnown(SizeFromEnd(node.input(kR).shape, is_quantised ? 2 : 1), width);
    const int64_t columns = ProductOfSizes(static_cast<int64_t>(gates()), hidden);
    CheckWeight(node, kW, columns, x.shape.sizes[2]);
    CheckWeight(node, kR, columns, hidden);

    const auto check = [&](const char* name, size_t input, const gs_shape& shape) {
      if (node.HasInput(input)) RequireShape(name, InputLike(node, input, x).shape, shape);
    };
    const gs_shape state =
        batch_first ? MakeShape({batch, sides, hidden}) : MakeShape({sides, batch, hidden});
    check("B", kBias, MakeShape({sides, ProductOfSizes(2, columns)}));
    check("initial_h", kInitialH, state);
    check("initial_c", kInitialC, state);
    check("P", kPeepholes, MakeShape({sides, ProductOfSizes(3, hidden)}));
    if (node.HasInput(kLengths)) {
      RequireShape("sequence_lens", TypedInput(node, kLengths, kOnlyInt32).shape,
                   MakeShape({batch}));
    }
    node.SetOutput(kY, x.type,
                   batch_first ? MakeShape({batch, steps, sides, hidden})
                               : MakeShape({steps, sides, batch, hidden}));
    node.SetOutput(kLastH, x.type, state);
    node.SetOutput(kLastC, x.type, state);
  }

  // The inputs that go with kW or kR when it is quantised.
  static constexpr size_t ScaleOf(size_t weight) { return weight == kW ? kWScale : kRScale; }
  static constexpr size_t ZeroOf(size_t weight) { return weight == kW ? kWZero : kRZero; }

  Cell cell;
  Direction direction;
  bool is_quantised;  // Its weights are bytes, and transposed.
  bool batch_first;
  bool couples_gates;  // LSTM forgets as much as it takes in.
  bool resets_after;   // GRU's reset gate scales the product with R, and not the state before it.
  float clip;
  int64_t width;                                         // Of the state, if the node names it.
  std::array<std::array<GateFunction, 3>, 2> functions;  // ONNX's f, g and h, by direction.

 private:
  static Cell CellOf(std::string_view op) {
    if (op == "RNN") return Cell::kRnn;
    return op == "GRU" ? Cell::kGru : Cell::kLstm;
  }

  void ReadFunctions(GateFunctionReader reader) {
    const size_t each = static_cast<size_t>(cell) + 1;
    const size_t wanted = each * directions();
    // RNN's default names two, also for one direction.
    Require(reader.count() == 0 || reader.count() == wanted || reader.count() == 2 * each,
            "activations has ", reader.count(), " names, but must have ", wanted);
    for (size_t i = 0; i < wanted; ++i) {
      GateFunction& function = functions[i / each][i % each];
      if (cell != Cell::kRnn && i % each == 0) function = {GateFunction::Kind::kSigmoid};
      if (reader.count() > 0) function = reader.Read(i);
    }
  }

  void CheckWeight(Node node, size_t input, int64_t columns, int64_t depth) const {
    const char* name = input == kW ? "W" : "R";
    const auto sides = static_cast<int64_t>(directions());
    if (!is_quantised) {
      return RequireShape(name, InputLike(node, input, node.input(kX)).shape,
                          MakeShape({sides, columns, depth}));
    }
    const gs_tensor& codes = TypedInput(node, input, kByteTypes);
    RequireShape(name, codes.shape, MakeShape({sides, depth, columns}));
    const gs_shape& scales = TypedInput(node, ScaleOf(input), kOnlyFloat32).shape;
    RequireShape("a scale", scales,
                 scales.rank == 2 ? MakeShape({sides, columns}) : MakeShape({sides}));
    RequireShape("a zero point", InputLike(node, ZeroOf(input), codes).shape, scales);
  }
};

}  // namespace gs::ops
