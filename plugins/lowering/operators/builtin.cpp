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
  AddRandomOperators(set);
  AddRecurrentOperators(set);
  AddReductionsOperators(set);
  AddSamplingOperators(set);
  AddSequencesOperators(set);
  AddSignalOperators(set);
  AddWindowsOperators(set);
}

}  // namespace gs::lowering
