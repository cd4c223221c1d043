// NVRTC, which needs neither a device nor the toolkit's headers.
#pragma once

#include <string>

namespace gs::gpu::cuda {

struct Compiled {
  std::string binary;
  std::string log;  // It has each kernel's registers and spills.
};

// Such as "NVRTC 13.0".
std::string CompilerVersion();

Compiled Compile(const std::string& source, int capability);

}  // namespace gs::gpu::cuda
