// The shape of com.microsoft.MoE, a mixture of experts.
#include "operators/builtin.hpp"
#include "operators/checks.hpp"

namespace gs::lowering {
namespace {

bool MayHaveSizes(const gs_shape& shape, std::initializer_list<int64_t> sizes) {
  return std::equal(shape.sizes, shape.sizes + shape.rank, sizes.begin(), sizes.end(), MayBeEqual);
}

class Moe {
 public:
  explicit Moe(Node node) : k_(node.Int("k", 1)) {
    RequireArity(node, 3, 5);
    Require(node.HasInput(kFc2), "input ", size_t{kFc2}, " is missing");
    RequireSupport(!node.HasInput(kFc3) && !node.HasInput(kFc3Bias), "fc3 is not supported");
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
    RequireSupport(fusion == 1 || (fusion == 0 && !gated_), "swiglu_fusion is ", fusion,
                   ", and only 1 (interleaved) is supported");
    const float limit = node.Float("swiglu_limit", 0);
    Require(!gated_ || limit >= 0, "swiglu_limit is ", limit, ", but must be at least 0");
  }

  void Infer(Node node) const {
    const gs_tensor& x = TypedInput(node, kX, kFloats);
    Require(x.shape.rank == 2 || x.shape.rank == 3, "the input has shape ", x.shape,
            ", but must have 2 or 3 axes");
    const Sizes sizes =
        SizesOf(x.shape, InputLike(node, kFc1, x).shape, InputLike(node, kFc2, x).shape);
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
    require_matrix("the bias of fc1", kFc1Bias, sizes.experts, sizes.fc1_columns);
    require_matrix("the bias of fc2", kFc2Bias, sizes.experts, sizes.hidden);
    node.SetOutput(0, x.type, x.shape);
  }

 private:
  enum : size_t { kX, kLogits, kFc1, kFc1Bias, kFc2, kFc2Bias, kFc3, kFc3Bias };

  struct Sizes {
    int64_t experts;
    int64_t hidden;
    int64_t fc1_columns;
  };

  // fc1 is [experts, columns, hidden] and fc2 is [experts, hidden, inner]. Old files hold the same
  // bytes, but declare the last two axes of both the other way round.
  Sizes SizesOf(const gs_shape& x, const gs_shape& fc1, const gs_shape& fc2) const {
    Require(fc1.rank == 3 && fc2.rank == 3, "the weights have shapes ", fc1, " and ", fc2,
            ", but must have 3 axes");
    Require(SizeProduct(fc1).known > 0 && SizeProduct(fc2).known > 0, "the weights have shapes ",
            fc1, " and ", fc2, ", but must not be empty");
    for (const size_t hidden_axis : {size_t{1}, size_t{2}}) {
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
  bool gated_ = false;
};

}  // namespace

void AddMoeOperator(OperatorSet& set) { set.AddOperator<Moe>("com.microsoft", "MoE"); }

}  // namespace gs::lowering
