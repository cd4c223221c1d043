// The functions of CUDA's driver that the backend calls.
#pragma once

#include <cuda.h>

#include "device/shared_library.hpp"
#include "gearshift/tensor.h"

namespace gs::gpu::cuda {

struct Library : SharedLibrary {
  Library() : SharedLibrary("libcuda.so.1", "install NVIDIA's driver") {}

  GS_IMPORT(cuCtxPopCurrent);
  GS_IMPORT(cuCtxPushCurrent);
  GS_IMPORT(cuDeviceGet);
  GS_IMPORT(cuDeviceGetAttribute);
  GS_IMPORT(cuDeviceGetCount);
  GS_IMPORT(cuDeviceGetName);
  GS_IMPORT(cuDevicePrimaryCtxRetain);
  GS_IMPORT(cuDeviceTotalMem);
  GS_IMPORT(cuDriverGetVersion);
  GS_IMPORT(cuEventCreate);
  GS_IMPORT(cuEventDestroy);
  GS_IMPORT(cuEventElapsedTime);
  GS_IMPORT(cuEventRecord);
  GS_IMPORT(cuEventSynchronize);
  GS_IMPORT(cuFuncSetAttribute);
  GS_IMPORT(cuGetErrorString);
  GS_IMPORT(cuGraphDestroy);
  GS_IMPORT(cuGraphExecDestroy);
  GS_IMPORT(cuGraphInstantiateWithFlags);
  GS_IMPORT(cuGraphLaunch);
  GS_IMPORT(cuInit);
  GS_IMPORT(cuLaunchKernelEx);
  GS_IMPORT(cuMemAlloc);
  GS_IMPORT(cuMemAllocHost);
  GS_IMPORT(cuMemFree);
  GS_IMPORT(cuMemFreeHost);
  GS_IMPORT(cuMemGetInfo);
  GS_IMPORT(cuMemcpyDtoDAsync);
  GS_IMPORT(cuMemcpyDtoHAsync);
  GS_IMPORT(cuMemcpyHtoDAsync);
  GS_IMPORT(cuMemsetD8Async);
  GS_IMPORT(cuModuleGetFunction);
  GS_IMPORT(cuModuleLoadData);
  GS_IMPORT(cuStreamBeginCapture);
  GS_IMPORT(cuStreamCreate);
  GS_IMPORT(cuStreamDestroy);
  GS_IMPORT(cuStreamEndCapture);
};

// Listing the devices loads it, before anything else is called.
inline const Library& Cu() { return *OnDemand<Library>::loaded; }

inline void CheckCu(CUresult code, const char* doing, gs_code failure = GS_INTERNAL) {
  if (code == CUDA_SUCCESS) return;
  const char* text = nullptr;
  Cu().cuGetErrorString(code, &text);
  Fail(code == CUDA_ERROR_OUT_OF_MEMORY ? GS_OUT_OF_MEMORY : failure, "CUDA error ",
       static_cast<int>(code), " while ", doing, ": ", text != nullptr ? text : "unknown");
}

// The thread may be another library's too, so its context is put back afterwards.
class InContext {
 public:
  explicit InContext(CUcontext context) { Cu().cuCtxPushCurrent(context); }
  InContext(const InContext&) = delete;
  InContext& operator=(const InContext&) = delete;
  ~InContext() {
    CUcontext popped = nullptr;
    Cu().cuCtxPopCurrent(&popped);
  }
};

inline CUdeviceptr AddressOf(gs_memory memory) {
  return reinterpret_cast<CUdeviceptr>(memory.handle) + memory.offset_bytes;
}

}  // namespace gs::gpu::cuda
