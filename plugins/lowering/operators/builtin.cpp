// Joins the families of shape functions.
#include "operators/builtin.hpp"

namespace gs::lowering {

void AddBuiltinOperators(OperatorSet& set) {
  AddAlgebraOperators(set);
  AddAttentionOperators(set);
  AddElementwiseOperators(set);
  AddGeneratorOperators(set);
  AddLayerOperators(set);
  AddMoeOperator(set);
  AddQuantisedOperators(set);
  AddMovementOperators(set);
  AddRecurrentOperators(set);
  AddReductionOperators(set);
  AddRotaryOperators(set);
  AddArrangementOperators(set);
  AddScatterOperators(set);
  AddSelectionOperators(set);
  AddViewOperators(set);
  AddWindowOperators(set);
  AddImageNormOperators(set);
  AddSamplingOperators(set);
}

}  // namespace gs::lowering
