// Expand and Tile.
#pragma once

#include "gearshift/ops/shape_inputs.hpp"

namespace gs::ops {

struct Expand {
  enum Input : size_t { kData, kShape };
  static constexpr uint64_t kFlags = GS_OPERATOR_MOVES_ONLY;
  static constexpr uint64_t kValueInputs = Inputs({kShape});

  static void Check(Node node) { RequireArity(node, 2); }

  static void Infer(Node node) {
    const gs_tensor& data = node.input(kData);
    node.SetOutput(0, data.type, Broadcast(data.shape, ShapeFromInput(node, kShape)));
  }
};

struct Tile {
  enum Input : size_t { kData, kRepeats };
  static constexpr uint64_t kFlags = GS_OPERATOR_MOVES_ONLY;
  static constexpr uint64_t kValueInputs = Inputs({kRepeats});

  static void Check(Node node) { RequireArity(node, 2); }

  static void Infer(Node node) {
    const gs_tensor& data = node.input(kData);
    const IntList repeats = IntList::OfInput(node, kRepeats);
    Require(MayBeEqual(repeats.length(), static_cast<int64_t>(data.shape.rank)), "repeats has ",
            repeats.length(), " entries for shape ", data.shape);
    gs_shape shape = UnknownShape(data.shape.rank);
    for (size_t axis = 0; axis < repeats.values().size(); ++axis) {
      const int64_t times = repeats.values()[axis];
      Require(times >= 0, "repeats holds the negative number ", times);
      shape.sizes[axis] = ProductOfSizes(data.shape.sizes[axis], times);
    }
    node.SetOutput(0, data.type, shape);
  }
};

}  // namespace gs::ops
