// Each family's file gives its definitions their names and their first opsets.
#pragma once

#include "gearshift/ops/define.hpp"

namespace gs::lowering {

inline constexpr const char* kOnnx = "";
inline constexpr const char* kMicrosoft = "com.microsoft";
inline constexpr const char* kFused = "gearshift";

void AddAttentionOperators(OperatorSet& set);
void AddElementwiseOperators(OperatorSet& set);
void AddMovementOperators(OperatorSet& set);
void AddMoeOperators(OperatorSet& set);
void AddNormsOperators(OperatorSet& set);
void AddProductsOperators(OperatorSet& set);
void AddQuantisationOperators(OperatorSet& set);
void AddRandomOperators(OperatorSet& set);
void AddRecurrentOperators(OperatorSet& set);
void AddReductionsOperators(OperatorSet& set);
void AddSamplingOperators(OperatorSet& set);
void AddSequencesOperators(OperatorSet& set);
void AddSignalOperators(OperatorSet& set);
void AddWindowsOperators(OperatorSet& set);

}  // namespace gs::lowering
