// gearshift.BlockMoE: a mixture of gated experts, on a checkpoint's matrices as they are stored.
//
// A token's result is the sum, best choice first, of weight * down(swiglu(up(x))), and depends on
// no other token. With quantised weights, a kernel may round activations to 8 bits, in blocks.
#pragma once

#include <limits>

#include "gearshift/ops/moe/activation.hpp"
#include "gearshift/ops/moe/router_attributes.hpp"
#include "gearshift/ops/quantisation/block_format.hpp"

namespace gs::ops {

struct BlockMoe {
  enum Input : size_t {
    kX,          // float32 [tokens, hidden]
    kLogits,     // [tokens, experts]
    kUp,         // A constant of uint8 [experts, 2 * inner, bytes of a row]: the gate's rows first.
    kUpBias,     // Optional, [experts, 2 * inner].
    kDown,       // A constant of uint8 [experts, hidden, bytes of a row].
    kDownBias,   // Optional, [experts, hidden].
    kChoiceBias  // Optional, with the sigmoid: a constant [experts].
  };

  struct Sizes {
    int64_t experts;
    int64_t hidden;
    int64_t inner;
  };

  explicit BlockMoe(Attributes given)
      : up_format(FormatAttribute(given, "up_format")),
        down_format(FormatAttribute(given, "down_format")),
        k(given.Int("k")),
        router(ReadRouter(given)),
        swiglu{.alpha = given.Float("swiglu_alpha", 1),
               .beta = given.Float("swiglu_beta", 0),
               .limit = given.Float("swiglu_limit", std::numeric_limits<float>::infinity()),
               .limits_swish = false,
               .in_halves = true} {
    router.normalizes = given.Flag("normalize");
  }

  void Check(Node node) const {
    RequireArity(node, kUpBias, kChoiceBias + 1 - kUpBias);
    Require(node.HasInput(kDown), "input ", size_t{kDown}, " is missing");
    Require(k >= 1, "k is ", k, ", but must be at least 1");
    CheckRouter(router, node.HasInput(kChoiceBias));
    Require(swiglu.limit >= 0, "swiglu_limit is ", swiglu.limit, ", but must be at least 0");
  }

  Sizes SizesOf(Node node) const {
    const gs_shape down = ShapeInWeights(node, kDown, 3, down_format);
    return {down.sizes[0], down.sizes[1], down.sizes[2]};
  }

  void Infer(Node node) const {
    const auto [experts, hidden, inner] = SizesOf(node);
    const int64_t up_rows = SumOfSizes(inner, inner);
    RequireShape("the first weight, in weights,", ShapeInWeights(node, kUp, 3, up_format),
                 MakeShape({experts, up_rows, hidden}));
    RequireRoomForChoices(router, experts, k);

    const gs_tensor& x = TypedInput(node, kX, kOnlyFloat32);
    RequireShape("x", x.shape, MakeShape({GS_UNKNOWN_SIZE, hidden}));
    const auto require = [&](const char* name, size_t input, const gs_shape& shape) {
      if (node.HasInput(input)) RequireShape(name, InputLike(node, input, x).shape, shape);
    };
    require("logits", kLogits, MakeShape({x.shape.sizes[0], experts}));
    require("the first bias", kUpBias, MakeShape({experts, up_rows}));
    require("the second bias", kDownBias, MakeShape({experts, hidden}));
    require("the choice bias", kChoiceBias, MakeShape({experts}));
    node.SetOutput(0, x.type, WithSize(x.shape, 1, hidden));
  }

  BlockFormat up_format;
  BlockFormat down_format;
  int64_t k;
  Router router;
  Swiglu swiglu;
};

}  // namespace gs::ops
