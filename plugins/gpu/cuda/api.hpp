// NVIDIA's GPUs of compute capability 8.0 and later, through the driver API.
#pragma once

#include "device/driver.hpp"

namespace gs::gpu::cuda {

extern const Api kApi;

}  // namespace gs::gpu::cuda
