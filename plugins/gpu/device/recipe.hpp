// What a program is built from.
#pragma once

#include <concepts>
#include <string>
#include <string_view>
#include <vector>

namespace gs::gpu {

// A macro for the kernel's source. Each new value costs a build, so sizes that vary from run to
// run, and all floats, are arguments instead.
struct Constant {
  Constant(const char* macro, std::string_view text) : name(macro), value(text) {}
  template <std::integral Integer>
  Constant(const char* macro, Integer number) : name(macro), value(std::to_string(+number)) {}

  const char* name;
  std::string value;
};

struct Recipe {
  std::string_view file;    // Its path in kernels/.
  std::string_view kernel;  // The file's other kernels are left out of the build.
  size_t group_size = 256;  // GROUP_SIZE in the source. Work-groups have one axis.
  std::vector<Constant> constants = {};

  // These two count only on CUDA.
  size_t dynamic_local_bytes = 0;  // What DYNAMIC_LOCAL points to; it may pass 48 KiB.
  size_t min_groups_per_unit = 1;  // Bounds the registers, as in __launch_bounds__.
};

}  // namespace gs::gpu
