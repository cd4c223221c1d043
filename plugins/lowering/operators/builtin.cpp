// Joins the families of shape functions.
#include "operators/builtin.hpp"

namespace gs::lowering {

void AddBuiltinOperators(OperatorSet& set) {
  AddElementwiseOperators(set);
  AddGeneratorOperators(set);
  AddLayerOperators(set);
  AddMoeOperator(set);
  AddMovementOperators(set);
  AddReductionOperators(set);
  AddViewOperators(set);
}

}  // namespace gs::lowering
