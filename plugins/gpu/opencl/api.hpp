// Any device of OpenCL 1.2 or later.
#pragma once

#include "device/driver.hpp"

namespace gs::gpu::opencl {

extern const Api kApi;

}  // namespace gs::gpu::opencl
