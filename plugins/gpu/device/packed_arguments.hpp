// A launch's arguments, as the bytes that drivers take.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "device/argument.hpp"

namespace gs::gpu {

struct Parameter {
  enum class Kind : uint8_t { kPointer, kInt, kUint, kLong, kUlong, kFloat, kStruct };

  Kind kind;
  std::string name;
};

class PackedArguments {
 public:
  static constexpr size_t kMaxCount = 96;

  // Memory becomes one address, or else a handle and an offset.
  PackedArguments(std::span<const Parameter> parameters, std::span<const Argument> arguments,
                  bool as_addresses);

  size_t count() const { return count_; }
  std::span<const std::byte> operator[](size_t i) const {
    return {&bytes_[places_[i].offset], places_[i].size};
  }

 private:
  static constexpr size_t kMaxBytes = 1024;  // What every OpenCL device takes.

  struct Place {
    uint16_t offset;
    uint16_t size;
  };

  void Add(const Parameter& parameter, const Argument& argument, bool as_addresses);
  void AddBytes(const void* value, size_t bytes);
  template <typename Integer>
  void AddInteger(const Parameter& parameter, int64_t value);

  alignas(8) std::array<std::byte, kMaxBytes> bytes_;
  std::array<Place, kMaxCount> places_;
  size_t count_ = 0;
  size_t used_bytes_ = 0;
};

}  // namespace gs::gpu
