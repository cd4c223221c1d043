#include "operators/builtin.hpp"

#include "operators/families.hpp"

namespace gs::lowering {

void AddBuiltinOperators(OperatorSet& set) {
  AddAttentionOperators(set);
  AddElementwiseOperators(set);
  AddMovementOperators(set);
  AddMoeOperators(set);
  AddNormsOperators(set);
  AddProductsOperators(set);
  AddQuantisationOperators(set);
  AddReductionsOperators(set);
  AddSamplingOperators(set);
  AddWindowsOperators(set);
}

}  // namespace gs::lowering
