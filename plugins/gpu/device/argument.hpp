// What a kernel is launched with.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>
#include <variant>

#include "gearshift/cpp/rounding.hpp"
#include "gearshift/tensor.h"

namespace gs::gpu {

// How many work-groups run. x may reach 2^31 - 1, and the others 65535.
struct Grid {
  size_t x = 1;
  size_t y = 1;
  size_t z = 1;
};

constexpr gs_memory Advanced(gs_memory memory, size_t bytes) {
  return {memory.handle, memory.offset_bytes + bytes};
}

// It is checked against the kernel's parameter. An integer is converted to that int, uint, long or
// ulong, and fails the launch if it does not fit.
struct Argument {
  // NOLINTBEGIN(google-explicit-constructor): a launch lists its arguments in braces.
  Argument(gs_memory memory) : value(memory) {}
  Argument(const gs_tensor& tensor) : value(tensor.memory) {}
  Argument(float number) : value(number) {}
  template <std::integral Integer>
  Argument(Integer number) : value(static_cast<int64_t>(number)) {}
  // NOLINTEND(google-explicit-constructor)

  // For a parameter that is a struct of numbers, which the kernel's file declares alike.
  template <typename Struct>
    requires std::is_trivially_copyable_v<Struct>
  static Argument Of(const Struct& fields) {
    Argument argument(0);
    argument.value = std::span<const std::byte>(std::as_bytes(std::span(&fields, 1)));
    return argument;
  }

  std::variant<gs_memory, int64_t, float, std::span<const std::byte>> value;
};

}  // namespace gs::gpu
