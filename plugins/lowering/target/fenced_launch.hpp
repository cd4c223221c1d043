// For the option "fence": a launch on the CPU that fails if the kernel writes out of bounds.
#pragma once

#include "gearshift/operator.h"

namespace gs::lowering {

// The kernel works on copies of its outputs, and on a workspace of its own.
void LaunchFenced(const gs_kernel& kernel, const gs_launch& launch, size_t workspace_bytes);

}  // namespace gs::lowering
