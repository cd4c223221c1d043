// An OpenCL command queue.
#pragma once

#include <mutex>

#include "device/driver.hpp"
#include "opencl/library.hpp"

namespace gs::gpu::opencl {

struct Kernel : Function {
  Owned<cl_program> program;
  Owned<cl_kernel> kernel;
  size_t group_size = 0;
  mutable std::mutex arguments;  // A kernel holds them until it is queued.
};

std::unique_ptr<DriverQueue> NewCommandQueue(cl_context context, cl_device_id device);

}  // namespace gs::gpu::opencl
