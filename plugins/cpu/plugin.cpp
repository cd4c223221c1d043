// The cpu plugin's entry point.
#include "gearshift/cpp/plugin.hpp"

#include "backend/backend.hpp"
#include "moe/feature.hpp"
#include "moe/kernel.hpp"
#include "ops/kernels.hpp"
#include "quantised/kernels.hpp"
#include "tuned/kernels.hpp"
#include "vision/kernels.hpp"

namespace gs::cpu {
namespace {

void AddAllKernels(OperatorSet& set) {
  AddTunedKernels(set);
  AddMoeKernel(set);
  AddQuantisedKernels(set);
  AddVisionKernels(set);
  AddGeneralKernels(set);
}

}  // namespace
}  // namespace gs::cpu

GS_PLUGIN({"backend.cpu", GS_BACKEND_ID, &gs::cpu::BackendTable()},
          {"experts.cpu", GS_EXPERTS_ID, &gs::cpu::ExpertsTable()},
          {"operators.cpu", GS_OPERATORS_ID, &gs::OperatorTable<gs::cpu::AddAllKernels>()})
