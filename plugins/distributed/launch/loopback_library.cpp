// loopback_bind.c's library, which the plugin carries within itself, as a file for LD_PRELOAD.
#include "launch/loopback_library.hpp"

#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <filesystem>
#include <system_error>

#include "gearshift/cpp/error.hpp"

asm(R"(
  .pushsection .rodata
  .hidden gs_loopback_begin, gs_loopback_bytes
  .globl gs_loopback_begin, gs_loopback_bytes
gs_loopback_begin:
  .incbin "loopback_bind.so"
1:
  .balign 8
gs_loopback_bytes:
  .quad 1b - gs_loopback_begin
  .popsection
)");
extern "C" const char gs_loopback_begin[];
extern "C" const int64_t gs_loopback_bytes;

namespace gs::distributed {
namespace {

[[noreturn]] void FailToConfine(std::string_view cause) {
  Fail(GS_FAILED_PRECONDITION, "cannot keep the job's ports on this machine: ", cause,
       "; start mpirun yourself, behind a firewall");
}

}  // namespace

LoopbackLibrary::LoopbackLibrary() : descriptor_(memfd_create("gearshift-loopback", MFD_CLOEXEC)) {
  if (descriptor_ < 0) FailToConfine(std::generic_category().message(errno));
  try {
    FillAndTry();
  } catch (...) {
    close(descriptor_);
    throw;
  }
}

LoopbackLibrary::~LoopbackLibrary() { close(descriptor_); }

void LoopbackLibrary::FillAndTry() {
  if (write(descriptor_, gs_loopback_begin, gs_loopback_bytes) != gs_loopback_bytes) {
    FailToConfine("a file in memory could not be written");
  }
  if (prctl(PR_GET_DUMPABLE) != 1) FailToConfine("this process hides its files from its children");
  std::error_code no_proc;
  const std::filesystem::path process = std::filesystem::canonical("/proc/self", no_proc);
  if (no_proc) FailToConfine("/proc is not mounted");
  path_ = process / "fd" / std::to_string(descriptor_);
  void* library = dlopen(path_.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) FailToConfine(dlerror());
  dlclose(library);
}

}  // namespace gs::distributed
