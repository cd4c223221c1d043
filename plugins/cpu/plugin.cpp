// The cpu plugin's entry point.
#include "gearshift/cpp/plugin.hpp"

#include "all_kernels.hpp"
#include "backend/backend.hpp"
#include "moe/feature.hpp"

GS_PLUGIN({"backend.cpu", GS_BACKEND_ID, &gs::cpu::BackendTable()},
          {"experts.cpu", GS_EXPERTS_ID, &gs::cpu::ExpertsTable()},
          {"operators.cpu", GS_OPERATORS_ID, &gs::OperatorTable<gs::cpu::AddAllKernels>()})
