// Makes the source that a driver compiles from the files in kernels/.
#pragma once

#include <span>

#include "device/packed_arguments.hpp"

namespace gs::gpu {

struct KernelFile {
  std::string_view path;
  std::string_view text;
};

// The build writes this function.
std::span<const KernelFile> KernelFiles();

struct KernelText {
  std::string source;
  std::vector<Parameter> parameters;
};

// The prelude and the file, with what they include, and without the other kernels. The kernel gets
// its first statements: on CUDA the wait for its inputs, and elsewhere its pointers' offsets.
KernelText TextOfKernel(std::string_view file, std::string_view kernel, bool for_cuda);

}  // namespace gs::gpu
