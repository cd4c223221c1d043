// The operator and kernels of the copies between the host's memory and an accelerator's.
#pragma once

#include "target/device.hpp"
#include "target/operator_registry.hpp"

namespace gs::lowering {

extern const gs_operator kTransferOperator;

RegisteredKernel TransferKernel(Transfer transfer, const Device& accelerator);

}  // namespace gs::lowering
