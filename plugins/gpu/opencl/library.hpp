// The functions of OpenCL 1.2 that the backend calls.
#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <memory>
#include <type_traits>

#include "device/shared_library.hpp"

namespace gs::gpu::opencl {

struct Library : SharedLibrary {
  Library()
      : SharedLibrary("libOpenCL.so.1",
                      "install the OpenCL loader, which is ocl-icd-libopencl1 on Debian") {}

  GS_IMPORT(clBuildProgram);
  GS_IMPORT(clCreateBuffer);
  GS_IMPORT(clCreateCommandQueue);
  GS_IMPORT(clCreateContext);
  GS_IMPORT(clCreateKernel);
  GS_IMPORT(clCreateProgramWithBinary);
  GS_IMPORT(clCreateProgramWithSource);
  GS_IMPORT(clEnqueueCopyBuffer);
  GS_IMPORT(clEnqueueFillBuffer);
  GS_IMPORT(clEnqueueMapBuffer);
  GS_IMPORT(clEnqueueMarkerWithWaitList);
  GS_IMPORT(clEnqueueNDRangeKernel);
  GS_IMPORT(clEnqueueReadBuffer);
  GS_IMPORT(clEnqueueUnmapMemObject);
  GS_IMPORT(clEnqueueWriteBuffer);
  GS_IMPORT(clFinish);
  GS_IMPORT(clFlush);
  GS_IMPORT(clGetDeviceIDs);
  GS_IMPORT(clGetDeviceInfo);
  GS_IMPORT(clGetEventProfilingInfo);
  GS_IMPORT(clGetPlatformIDs);
  GS_IMPORT(clGetProgramBuildInfo);
  GS_IMPORT(clGetProgramInfo);
  GS_IMPORT(clReleaseCommandQueue);
  GS_IMPORT(clReleaseContext);
  GS_IMPORT(clReleaseEvent);
  GS_IMPORT(clReleaseKernel);
  GS_IMPORT(clReleaseMemObject);
  GS_IMPORT(clReleaseProgram);
  GS_IMPORT(clSetKernelArg);
  GS_IMPORT(clWaitForEvents);
};

// Listing the devices loads it, before anything else is called.
inline const Library& Cl() { return *OnDemand<Library>::loaded; }

inline bool IsLackOfMemory(cl_int code) {
  return code == CL_MEM_OBJECT_ALLOCATION_FAILURE || code == CL_OUT_OF_RESOURCES ||
         code == CL_OUT_OF_HOST_MEMORY;
}

inline void CheckCl(cl_int code, const char* doing) {
  if (code == CL_SUCCESS) return;
  if (IsLackOfMemory(code)) {
    Fail(GS_OUT_OF_MEMORY, "the device ran out of memory or resources while ", doing,
         " (OpenCL error ", code, ')');
  }
  Fail(GS_INTERNAL, "OpenCL error ", code, " while ", doing);
}

// Calls a function that returns an object, and leaves its code in its last argument.
template <typename Create, typename... Arguments>
auto Created(const char* doing, Create create, Arguments... arguments) {
  cl_int code = CL_SUCCESS;
  const auto object = create(arguments..., &code);
  CheckCl(code, doing);
  return object;
}

struct Releaser {
  void operator()(cl_command_queue queue) const { Cl().clReleaseCommandQueue(queue); }
  void operator()(cl_context context) const { Cl().clReleaseContext(context); }
  void operator()(cl_event event) const { Cl().clReleaseEvent(event); }
  void operator()(cl_kernel kernel) const { Cl().clReleaseKernel(kernel); }
  void operator()(cl_mem buffer) const { Cl().clReleaseMemObject(buffer); }
  void operator()(cl_program program) const { Cl().clReleaseProgram(program); }
};

template <typename Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Releaser>;

}  // namespace gs::gpu::opencl
