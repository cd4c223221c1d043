#include "device/packed_arguments.hpp"

#include <cstring>
#include <utility>

#include "gearshift/cpp/error.hpp"

namespace gs::gpu {
namespace {

template <typename Value>
const Value& ValueFor(const Parameter& parameter, const Argument& argument) {
  const Value* value = std::get_if<Value>(&argument.value);
  if (value == nullptr) Fail(GS_INTERNAL, "the argument for ", parameter.name, " has another type");
  return *value;
}

}  // namespace

PackedArguments::PackedArguments(std::span<const Parameter> parameters,
                                 std::span<const Argument> arguments, bool as_addresses) {
  if (parameters.size() != arguments.size()) {
    Fail(GS_INTERNAL, "it takes ", parameters.size(), " arguments, not ", arguments.size());
  }
  for (size_t i = 0; i < arguments.size(); ++i) Add(parameters[i], arguments[i], as_addresses);
}

void PackedArguments::Add(const Parameter& parameter, const Argument& argument, bool as_addresses) {
  using Kind = Parameter::Kind;
  switch (parameter.kind) {
    case Kind::kPointer: {
      const auto memory = ValueFor<gs_memory>(parameter, argument);
      const auto handle = reinterpret_cast<uint64_t>(memory.handle);
      const uint64_t offset = handle != 0 ? memory.offset_bytes : 0;
      const uint64_t first = as_addresses ? handle + offset : handle;
      AddBytes(&first, sizeof(first));
      if (!as_addresses) AddBytes(&offset, sizeof(offset));
      return;
    }
    case Kind::kInt: return AddInteger<int32_t>(parameter, ValueFor<int64_t>(parameter, argument));
    case Kind::kUint:
      return AddInteger<uint32_t>(parameter, ValueFor<int64_t>(parameter, argument));
    case Kind::kLong:
    case Kind::kUlong: return AddBytes(&ValueFor<int64_t>(parameter, argument), sizeof(int64_t));
    case Kind::kFloat: return AddBytes(&ValueFor<float>(parameter, argument), sizeof(float));
    case Kind::kStruct: {
      const auto fields = ValueFor<std::span<const std::byte>>(parameter, argument);
      return AddBytes(fields.data(), fields.size());
    }
  }
}

template <typename Integer>
void PackedArguments::AddInteger(const Parameter& parameter, int64_t value) {
  RequireSupport(std::in_range<Integer>(value), parameter.name, " is ", value,
                 ", which its 32 bits cannot hold");
  const auto narrow = static_cast<Integer>(value);
  AddBytes(&narrow, sizeof(narrow));
}

void PackedArguments::AddBytes(const void* value, size_t bytes) {
  if (count_ == kMaxCount || bytes > kMaxBytes - used_bytes_) {
    Fail(GS_INTERNAL, "its arguments pass ", kMaxCount, " values or ", kMaxBytes, " bytes");
  }
  std::memcpy(&bytes_[used_bytes_], value, bytes);
  places_[count_++] = {static_cast<uint16_t>(used_bytes_), static_cast<uint16_t>(bytes)};
  used_bytes_ += RoundUp(bytes, 8);
}

}  // namespace gs::gpu
