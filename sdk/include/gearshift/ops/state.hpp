// gearshift.State, whose output is memory that outlives a run, on the terms of draft/state.h.
#pragma once

#include "gearshift/draft/state.h"
#include "gearshift/ops/checks.hpp"

namespace gs::ops {

struct State {
  explicit State(Attributes given)
      : type(TypeAttribute(given, "dtype", GS_UINT8)),
        shape(MakeShape(given.Ints("shape", true))) {}

  void Check(Node node) const {
    RequireArity(node, 0);
    Require(ByteSize(type, shape) > 0, "a state of shape ", shape, " holds nothing");
  }

  void Infer(Node node) const { node.SetOutput(0, type, shape); }

  gs_type type;
  gs_shape shape;
};

// An input that the operator's kernels write to.
inline const gs_tensor& StateInput(Node node, size_t input, const char* name) {
  const gs_tensor& tensor = node.input(input);
  Require((tensor.flags & GS_TENSOR_STATE) != 0, name,
          " must be the output of a node gearshift.State");
  return tensor;
}

}  // namespace gs::ops
