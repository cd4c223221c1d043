// com.microsoft.MoE and QMoE, mixtures of experts.
#pragma once

#include <array>
#include <limits>

#include "gearshift/ops/moe/activation.hpp"
#include "gearshift/ops/moe/inputs.hpp"
#include "gearshift/ops/moe/router_attributes.hpp"
#include "gearshift/ops/products/inputs.hpp"

namespace gs::ops {

struct Moe {
  enum Input : size_t { kX, kLogits };
  // With the score "sigmoid", which is ours, it stands where fc3 would, as it does in BlockMoE.
  static constexpr size_t kChoiceBias = 6;

  explicit Moe(Attributes given)
      : products{ExpertInputs(given, 0), ExpertInputs(given, 1)},
        k(given.Int("k", 1)),
        activation(given.Choice<ExpertActivation>(
            "activation_type", {"relu", "gelu", "silu", "identity", "swiglu"}, GS_UNSUPPORTED)),
        fits_bfloat16(FitsBFloat16(given)) {
    if (is_quantised()) {
      ReadQuantisation(given);
    } else {
      router = ReadRouter(given);
    }
    router.ties_to_lower_index = given.Flag("ties_to_lower_index");
    RequireSupport(!given.Flag("use_sparse_mixer"), "use_sparse_mixer is not supported");
    const int64_t normalize = given.Int("normalize_routing_weights", 0);
    Require(normalize == 0 || normalize == 1, "normalize_routing_weights is ", normalize,
            ", not 0 or 1");
    // ONNX Runtime's QMoE normalises on the CPU, whatever the attribute says.
    router.normalizes = normalize == 1 || is_quantised();
    ReadSwiglu(given);
  }

  bool is_quantised() const { return products[0].scales != kNoInput; }
  bool is_gated() const { return activation == ExpertActivation::kSwiglu; }
  size_t choice_bias_input() const {
    return router.score == Router::Score::kSigmoid ? kChoiceBias : kNoInput;
  }

  void Check(Node node) const {
    RequireArity(node, is_quantised() ? 4 : 3, is_quantised() ? kAnyNumber - 4 : 5);
    for (size_t input = kRouterWeights; input < node.input_count(); ++input) {
      RequireSupport(!node.HasInput(input), input == kRouterWeights ? "router_weights, " : "",
                     "input ", input, " is not supported");
    }
    Require(node.HasInput(products[1].weights), "input ", products[1].weights, " is missing");
    const ExpertInputs fc3(node, 2);
    for (const size_t input : {fc3.weights, fc3.bias, fc3.scales, fc3.zeros}) {
      RequireSupport(!node.HasInput(input) || input == choice_bias_input(), "fc3 is not supported");
    }
    CheckRouter(router, node.HasInput(choice_bias_input()));
    Require(k >= 1, "k is ", k, ", but must be at least 1");
    // Some versions of ONNX Runtime read QMoE's 2 as 1, so a file may mean either.
    RequireSupport(
        fusion_ == 1 || (fusion_ == 0 && !is_gated()) || (fusion_ == 2 && !is_quantised()),
        "swiglu_fusion is ", fusion_, ", not 1 (interleaved)",
        is_quantised() ? "" : " or 2 (in halves)");
  }

  void Infer(Node node) const {
    const gs_tensor& x = TypedInput(node, kX, kFloats);
    Require(x.shape.rank == 2 || x.shape.rank == 3, "the input has shape ", x.shape,
            ", but must have 2 or 3 axes");
    const Sizes sizes = SizesOf(x.shape, WeightShape(node, 0), WeightShape(node, 1));
    Require(sizes.experts < 0 || k <= sizes.experts, "k is ", k, ", but there are only ",
            sizes.experts, " experts");
    if (sizes.experts >= 0) RequireRoomForChoices(router, sizes.experts, k);
    if (node.HasInput(choice_bias_input())) {
      RequireShape("the choice bias", InputLike(node, kChoiceBias, x).shape,
                   MakeShape({sizes.experts}));
    }

    const auto require_matrix = [&](const char* name, size_t input, int64_t rows, int64_t columns) {
      if (!node.HasInput(input)) return;
      const gs_shape& shape = InputLike(node, input, x).shape;
      Require(MayHaveSizes(shape, {rows, columns}), name, " has shape ", shape, ", but must be ",
              MakeShape({rows, columns}));
    };
    gs_shape tokens = x.shape;
    --tokens.rank;
    require_matrix("router_probs", kLogits, SizeProduct(tokens).size(), sizes.experts);
    require_matrix("the bias of fc1", products[0].bias, sizes.experts, sizes.fc1_columns);
    require_matrix("the bias of fc2", products[1].bias, sizes.experts, sizes.hidden);
    node.SetOutput(0, x.type, x.shape);
  }

  std::array<ExpertInputs, 2> products;  // fc1 and fc2.
  int64_t k;
  ExpertActivation activation;
  Swiglu swiglu{};
  Router router;
  bool fits_bfloat16;

  // Of QMoE alone.
  bool allows_int8 = false;
  std::array<int64_t, 2> bits{};
  int64_t block = 0;  // Unless it is positive, each column has one scale.

 private:
  static constexpr size_t kRouterWeights = 14;

  struct Sizes {
    int64_t experts;
    int64_t hidden;
    int64_t fc1_columns;
  };

  void ReadQuantisation(Attributes given) {
    const std::string_view type = given.String("quant_type", "int");
    RequireSupport(type == "int", "quant_type is '", type, "', and only int is supported");
    RequireSupport(given.Int("weights_prepacked", 0) <= 0, "weights_prepacked is not supported");
    const int64_t usual = given.Int("expert_weight_bits", 4);
    bits = {given.Int("fc1_expert_weight_bits", usual), given.Int("fc2_expert_weight_bits", usual)};
    for (const int64_t width : bits) {
      RequireSupport(width == 4 || width == 8, "the weights have ", width, " bits, not 4 or 8");
    }
    given.Ignore({"fc3_expert_weight_bits"});
    block = given.Int("block_size", 0);
    allows_int8 = AllowsInt8(given);
  }

  void ReadSwiglu(Attributes given) {
    fusion_ = given.Int("swiglu_fusion", 0);
    const int64_t after = given.Int("swiglu_limit_after_activation", 0);
    Require(after == 0 || (after == 1 && is_gated()), "swiglu_limit_after_activation is ", after,
            ", but must be 0, or 1 with swiglu");
    swiglu = {given.Float("activation_alpha", 1), given.Float("activation_beta", 0),
              given.Float("swiglu_limit", std::numeric_limits<float>::infinity()), after == 1,
              fusion_ == 2};
    Require(!is_gated() || swiglu.limit >= 0, "swiglu_limit is ", swiglu.limit,
            ", but must be at least 0");
  }

  static bool MayHaveSizes(const gs_shape& shape, std::initializer_list<int64_t> sizes) {
    return std::equal(shape.sizes, shape.sizes + shape.rank, sizes.begin(), sizes.end(),
                      MayBeEqual);
  }

  // Counted in weights, however many a byte holds. With float32, they may be stored in 16 bits.
  gs_shape WeightShape(Node node, size_t product) const {
    const ExpertInputs& inputs = products[product];
    const gs_tensor& weights = node.input(inputs.weights);
    if (!is_quantised()) {
      const bool is_narrow = node.input(kX).type == GS_FLOAT32 && IsHalf(weights.type);
      return (is_narrow ? weights : InputLike(node, inputs.weights, node.input(kX))).shape;
    }
    Require(weights.type == GS_UINT8, "the weights are ", TypeName(weights.type), ", not uint8");
    RequireSupport(IsStatic(weights.shape), "quantised weights need a shape that is known at load");
    gs_shape shape = weights.shape;
    if (shape.rank != 3) return shape;
    shape.sizes[2] *= 8 / bits[product];
    RequireScales(node, inputs, shape, 8 / bits[product]);
    return shape;
  }

  void RequireScales(Node node, const ExpertInputs& inputs, gs_shape wanted,
                     int64_t per_byte) const {
    const gs_tensor& scales = TypedInput(node, inputs.scales, kFloats);
    RequireSupport(scales.type != GS_FLOAT64, "scales of float64 are not supported");
    if (block > 0) {
      Require(block % 16 == 0 && wanted.sizes[2] % block == 0, "block_size is ", block,
              ", but must be a multiple of 16 that divides ", wanted.sizes[2]);
    }
    wanted.sizes[2] = block > 0 ? wanted.sizes[2] / block : 1;
    if (block <= 0 && scales.shape.rank != 3) wanted.rank = 2;
    Require(scales.shape == wanted, "the scales have shape ", scales.shape, ", but must be ",
            wanted);
    if (!node.HasInput(inputs.zeros)) return;
    int64_t& last = wanted.sizes[wanted.rank - 1];
    last = (last + per_byte - 1) / per_byte;
    const gs_shape& zeros = InputLike(node, inputs.zeros, node.input(inputs.weights)).shape;
    Require(zeros == wanted, "the zero points have shape ", zeros, ", but must be ", wanted);
  }

  // fc1 is [experts, columns, hidden] and fc2 is [experts, hidden, inner]. Old files hold the same
  // bytes, but declare the last two axes of both the other way round.
  Sizes SizesOf(const gs_shape& x, const gs_shape& fc1, const gs_shape& fc2) const {
    Require(fc1.rank == 3 && fc2.rank == 3, "the weights have shapes ", fc1, " and ", fc2,
            ", but must have 3 axes");
    Require(SizeProduct(fc1).known > 0 && SizeProduct(fc2).known > 0, "the weights have shapes ",
            fc1, " and ", fc2, ", but must not be empty");
    for (const size_t hidden_axis : {size_t{1}, size_t{2}}) {
      if (hidden_axis == 2 && is_quantised()) break;
      const size_t inner_axis = 3 - hidden_axis;
      const int64_t hidden = fc2.sizes[hidden_axis];
      const int64_t inner = fc2.sizes[inner_axis];
      const int64_t columns = fc1.sizes[hidden_axis];
      if (MayBeEqual(fc1.sizes[0], fc2.sizes[0]) && MayBeEqual(fc1.sizes[inner_axis], hidden) &&
          MayBeEqual(SizeFromEnd(x, 1), hidden) &&
          (columns < 0 || inner < 0 || columns - inner == (is_gated() ? inner : 0))) {
        return {fc1.sizes[0], hidden, columns};
      }
    }
    Fail(GS_INVALID_ARGUMENT, "the weights have shapes ", fc1, " and ", fc2,
         ", but an input of shape ", x, " needs [experts, ", is_gated() ? "2 * " : "",
         "inner, hidden] and [experts, hidden, inner]");
  }

  int64_t fusion_ = 0;
};

}  // namespace gs::ops
