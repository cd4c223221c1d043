// The shape functions of the operators that lowering knows by itself. They are also the validators:
// a kernel trusts every count, type, rank and size that its operator's shape function accepted.
#pragma once

#include "gearshift/cpp/operator.hpp"

namespace gs::lowering {

void AddBuiltinOperators(OperatorSet& set);

// Its parts, one to a file.
void AddAlgebraOperators(OperatorSet& set);
void AddAttentionOperators(OperatorSet& set);
void AddElementwiseOperators(OperatorSet& set);
void AddGeneratorOperators(OperatorSet& set);
void AddLayerOperators(OperatorSet& set);
void AddMoeOperator(OperatorSet& set);
void AddQuantisedOperators(OperatorSet& set);
void AddMovementOperators(OperatorSet& set);
void AddRecurrentOperators(OperatorSet& set);
void AddReductionOperators(OperatorSet& set);
void AddRotaryOperators(OperatorSet& set);
void AddArrangementOperators(OperatorSet& set);
void AddScatterOperators(OperatorSet& set);
void AddSelectionOperators(OperatorSet& set);
void AddViewOperators(OperatorSet& set);
void AddWindowOperators(OperatorSet& set);
void AddImageNormOperators(OperatorSet& set);
void AddSamplingOperators(OperatorSet& set);

}  // namespace gs::lowering
