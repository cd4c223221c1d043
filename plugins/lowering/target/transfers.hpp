// The operator and kernels of the copies to, from and within an accelerator's memory.
#pragma once

#include "target/device.hpp"
#include "target/operator_registry.hpp"

namespace gs::lowering {

extern const gs_operator kTransferOperator;

RegisteredKernel TransferKernel(Transfer transfer, const Device& accelerator);

}  // namespace gs::lowering
