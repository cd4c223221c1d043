#include "gearshift/ops/products/block_linear.hpp"
#include "gearshift/ops/products/integer_matmul.hpp"
#include "gearshift/ops/products/joined.hpp"
#include "gearshift/ops/products/linear.hpp"
#include "gearshift/ops/products/matmul.hpp"
#include "gearshift/ops/products/narrow_linear.hpp"
#include "operators/families.hpp"

namespace gs::lowering {

void AddProductsOperators(OperatorSet& set) {
  using namespace ops;
  Define<MatMul>(set, kOnnx, {"MatMul"});
  Define<Gemm>(set, kOnnx, {"Gemm"}, 7);
  Define<FusedMatMul>(set, kMicrosoft, {"FusedMatMul", "TransposeMatMul"});
  Define<FusedGemm>(set, kMicrosoft, {"FusedGemm"});
  Define<QGemm>(set, kMicrosoft, {"QGemm"});
  Define<Linear>(set, kFused, {"Linear"});
  Define<NarrowLinear>(set, kFused, {"NarrowLinear"});
  Define<BlockLinear>(set, kFused, {"BlockLinear"});
  Define<BlockGather>(set, kFused, {"BlockGather"});
  Define<MatMulNBits>(set, kMicrosoft, {"MatMulNBits"});
  Define<MatMulNBits>(set, kFused, {"NBitsLinear"});
  Define<IntegerMatMul>(set, kOnnx, {"MatMulInteger", "QLinearMatMul"}, 10);
  Define<IntegerMatMul>(set, kMicrosoft, {"DynamicQuantizeMatMul", "MatMulIntegerToFloat"});
  Define<IntegerMatMul>(set, kFused, {"IntegerLinear"});
}

}  // namespace gs::lowering
