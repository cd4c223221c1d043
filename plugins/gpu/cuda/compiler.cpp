#include "cuda/compiler.hpp"

#include <cuda.h>
#include <nvrtc.h>

#include <array>
#include <memory>

#include "device/driver.hpp"
#include "device/shared_library.hpp"

namespace gs::gpu::cuda {
namespace {

struct NvrtcLibrary : SharedLibrary {
  NvrtcLibrary()
      : SharedLibrary(StrCat("libnvrtc.so.", CUDA_VERSION / 1000),
                      "install NVRTC from the CUDA toolkit, or add its folder to LD_LIBRARY_PATH") {
  }

  GS_IMPORT(nvrtcCompileProgram);
  GS_IMPORT(nvrtcCreateProgram);
  GS_IMPORT(nvrtcDestroyProgram);
  GS_IMPORT(nvrtcGetCUBIN);
  GS_IMPORT(nvrtcGetCUBINSize);
  GS_IMPORT(nvrtcGetErrorString);
  GS_IMPORT(nvrtcGetProgramLog);
  GS_IMPORT(nvrtcGetProgramLogSize);
  GS_IMPORT(nvrtcVersion);
};

const NvrtcLibrary& Nvrtc() {
  static const NvrtcLibrary& library = *new NvrtcLibrary;
  return library;
}

void CheckNvrtc(nvrtcResult code, const std::string& log = "") {
  if (code == NVRTC_SUCCESS) return;
  Fail(GS_INTERNAL, "it does not build (", Nvrtc().nvrtcGetErrorString(code), "):\n",
       log.substr(0, kMaxLogBytes));
}

std::string ResultOf(nvrtcProgram program, nvrtcResult (*size_of)(nvrtcProgram, size_t*),
                     nvrtcResult (*read)(nvrtcProgram, char*)) {
  size_t bytes = 0;
  CheckNvrtc(size_of(program, &bytes));
  std::string result(bytes, '\0');
  CheckNvrtc(read(program, result.data()));
  return result;
}

}  // namespace

std::string CompilerVersion() {
  int major = 0;
  int minor = 0;
  CheckNvrtc(Nvrtc().nvrtcVersion(&major, &minor));
  return StrCat("NVRTC ", major, '.', minor);
}

Compiled Compile(const std::string& source, int capability) {
  const NvrtcLibrary& nvrtc = Nvrtc();
  nvrtcProgram program = nullptr;
  CheckNvrtc(nvrtc.nvrtcCreateProgram(&program, source.c_str(), "kernel.cu", 0, nullptr, nullptr));
  const std::unique_ptr<nvrtcProgram, nvrtcResult (*)(nvrtcProgram*)> owner(
      &program, nvrtc.nvrtcDestroyProgram);

  // A binary serves one kind of device anyway, so on Hopper it may use what only Hopper has.
  const std::string target = StrCat("-arch=sm_", capability, capability == 90 ? "a" : "");
  const std::array options = {target.c_str(), "--std=c++17", "--fmad=false", "--disable-warnings",
                              "--ptxas-options=--verbose"};
  const nvrtcResult code = nvrtc.nvrtcCompileProgram(program, options.size(), options.data());
  std::string log = ResultOf(program, nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog);
  CheckNvrtc(code, log);
  return {ResultOf(program, nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN), std::move(log)};
}

}  // namespace gs::gpu::cuda
