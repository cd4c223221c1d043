// The shape of com.microsoft.MoE and QMoE, mixtures of experts.
#include "gearshift/cpp/quantised_rules.hpp"
#include "operators/builtin.hpp"
#include "operators/checks.hpp"

namespace gs::lowering {
namespace {

bool MayHaveSizes(const gs_shape& shape, std::initializer_list<int64_t> sizes) {
  return std::equal(shape.sizes, shape.sizes + shape.rank, sizes.begin(), sizes.end(), MayBeEqual);
}

class Moe {
 public:
  explicit Moe(Node node)
      : k_(node.Int("k", 1)), products_{ExpertInputs(node, 0), ExpertInputs(node, 1)} {
    RequireKnownAttributes(
        node, {"k", "normalize_routing_weights", "use_sparse_mixer", "ties_to_lower_index",
               "activation_type", "activation_alpha", "activation_beta", "swiglu_fusion",
               "swiglu_limit", "swiglu_limit_after_activation", "fits_bfloat16", "quant_type",
               "block_size", "accuracy_level", "weights_prepacked", "expert_weight_bits",
               "fc1_expert_weight_bits", "fc2_expert_weight_bits", "fc3_expert_weight_bits"});
    if (is_quantised()) {
      ReadQuantisation(node);
    } else {
      RequireArity(node, 3, 5);
    }
    Require(node.HasInput(products_[1].weights), "input ", products_[1].weights, " is missing");
    const ExpertInputs fc3(node, 2);
    for (const size_t input : {fc3.weights, fc3.bias, fc3.scales, fc3.zeros}) {
      RequireSupport(!node.HasInput(input), "fc3 is not supported");
    }
    RequireSupport(node.Int("use_sparse_mixer", 0) == 0, "use_sparse_mixer is not supported");
    Require(k_ >= 1, "k is ", k_, ", but must be at least 1");
    const int64_t normalize = node.Int("normalize_routing_weights", 0);
    Require(normalize == 0 || normalize == 1, "normalize_routing_weights is ", normalize,
            ", not 0 or 1");

    const std::string_view name = node.String("activation_type", "relu");
    gated_ = name == "swiglu";
    RequireSupport(
        gated_ || name == "relu" || name == "gelu" || name == "silu" || name == "identity",
        "activation_type is '", name, "', not relu, gelu, silu, identity or swiglu");
    const int64_t fusion = node.Int("swiglu_fusion", 0);
    // Some versions of ONNX Runtime read QMoE's 2 as 1, so a file may mean either.
    RequireSupport(fusion == 1 || (fusion == 0 && !gated_) || (fusion == 2 && !is_quantised()),
                   "swiglu_fusion is ", fusion, ", not 1 (interleaved)",
                   is_quantised() ? "" : " or 2 (in halves)");
    const float limit = node.Float("swiglu_limit", 0);
    Require(!gated_ || limit >= 0, "swiglu_limit is ", limit, ", but must be at least 0");
    const int64_t after = node.Int("swiglu_limit_after_activation", 0);
    Require(after == 0 || (after == 1 && gated_), "swiglu_limit_after_activation is ", after,
            ", but must be 0, or 1 with swiglu");
  }

  void Infer(Node node) const {
    const gs_tensor& x = TypedInput(node, kX, kFloats);
    Require(x.shape.rank == 2 || x.shape.rank == 3, "the input has shape ", x.shape,
            ", but must have 2 or 3 axes");
    const Sizes sizes = SizesOf(x.shape, WeightShape(node, 0), WeightShape(node, 1));
    Require(sizes.experts < 0 || k_ <= sizes.experts, "k is ", k_, ", but there are only ",
            sizes.experts, " experts");

    const auto require_matrix = [&](const char* name, size_t input, int64_t rows, int64_t columns) {
      if (!node.HasInput(input)) return;
      const gs_shape& shape = InputLike(node, input, x).shape;
      Require(MayHaveSizes(shape, {rows, columns}), name, " has shape ", shape, ", but must be ",
              MakeShape({rows, columns}));
    };
    gs_shape tokens = x.shape;
    --tokens.rank;
    require_matrix("router_probs", kLogits, SizeProduct(tokens).size(), sizes.experts);
    require_matrix("the bias of fc1", products_[0].bias, sizes.experts, sizes.fc1_columns);
    require_matrix("the bias of fc2", products_[1].bias, sizes.experts, sizes.hidden);
    node.SetOutput(0, x.type, x.shape);
  }

 private:
  enum : size_t { kX, kLogits, kRouterWeights = 14 };

  struct Sizes {
    int64_t experts;
    int64_t hidden;
    int64_t fc1_columns;
  };

  bool is_quantised() const { return products_[0].scales != kNoInput; }

  void ReadQuantisation(Node node) {
    const std::string_view type = node.String("quant_type", "int");
    RequireSupport(type == "int", "quant_type is '", type, "', and only int is supported");
    RequireArity(node, 4, kAnyNumber - 4);
    for (size_t input = kRouterWeights; input < node.input_count(); ++input) {
      RequireSupport(!node.HasInput(input), input == kRouterWeights ? "router_weights, " : "",
                     "input ", input, " is not supported");
    }
    RequireSupport(node.Int("weights_prepacked", 0) <= 0, "weights_prepacked is not supported");
    for (size_t product = 0; product < bits_.size(); ++product) {
      const int64_t bits = bits_[product] = ExpertBits(node, product);
      RequireSupport(bits == 4 || bits == 8, "the weights have ", bits, " bits, not 4 or 8");
    }
    block_ = node.Int("block_size", 0);
  }

  // Counted in weights, however many a byte holds. With float32, they may be stored in 16 bits.
  gs_shape WeightShape(Node node, size_t product) const {
    const ExpertInputs& inputs = products_[product];
    const gs_tensor& weights = node.input(inputs.weights);
    if (!is_quantised()) {
      const bool is_narrow = node.input(kX).type == GS_FLOAT32 && IsHalf(weights.type);
      return (is_narrow ? weights : InputLike(node, inputs.weights, node.input(kX))).shape;
    }
    Require(weights.type == GS_UINT8, "the weights are ", TypeName(weights.type), ", not uint8");
    RequireSupport(IsStatic(weights.shape), "quantised weights need a shape that is known at load");
    gs_shape shape = weights.shape;
    if (shape.rank != 3) return shape;
    shape.sizes[2] *= 8 / bits_[product];
    RequireScales(node, inputs, shape, 8 / bits_[product]);
    return shape;
  }

  void RequireScales(Node node, const ExpertInputs& inputs, gs_shape wanted,
                     int64_t per_byte) const {
    const gs_tensor& scales = TypedInput(node, inputs.scales, kFloats);
    RequireSupport(scales.type != GS_FLOAT64, "scales of float64 are not supported");
    if (block_ > 0) {
      Require(block_ % 16 == 0 && wanted.sizes[2] % block_ == 0, "block_size is ", block_,
              ", but must be a multiple of 16 that divides ", wanted.sizes[2]);
    }
    wanted.sizes[2] = block_ > 0 ? wanted.sizes[2] / block_ : 1;
    if (block_ <= 0 && scales.shape.rank != 3) wanted.rank = 2;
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
          (columns < 0 || inner < 0 || columns - inner == (gated_ ? inner : 0))) {
        return {fc1.sizes[0], hidden, columns};
      }
    }
    Fail(GS_INVALID_ARGUMENT, "the weights have shapes ", fc1, " and ", fc2,
         ", but an input of shape ", x, " needs [experts, ", gated_ ? "2 * " : "",
         "inner, hidden] and [experts, hidden, inner]");
  }

  int64_t k_;
  std::array<ExpertInputs, 2> products_;
  std::array<int64_t, 2> bits_{};
  int64_t block_ = 0;
  bool gated_ = false;
};

}  // namespace

void AddMoeOperator(OperatorSet& set) {
  set.AddOperator<Moe>("com.microsoft", "MoE");
  set.AddOperator<Moe>("com.microsoft", "QMoE");
}

}  // namespace gs::lowering
