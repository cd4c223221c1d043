// The integer scalars that give the signal operators their sizes.
#pragma once

#include "gearshift/ops/checks.hpp"

namespace gs::ops {

// Nothing if only a run can tell.
inline std::optional<int64_t> IntegerInput(Node node, size_t input) {
  const gs_tensor& tensor = TypedInput(node, input, kIndexTypes);
  RequireOneElement(node, input);
  if (!node.HasValue(input)) return std::nullopt;
  return tensor.type == GS_INT64 ? *Data<int64_t>(tensor) : *Data<int32_t>(tensor);
}

inline int64_t SizeInput(Node node, size_t input, const char* name, int64_t least = 1) {
  const std::optional<int64_t> size = IntegerInput(node, input);
  if (!size) return GS_UNKNOWN_SIZE;
  Require(*size >= least && *size <= INT32_MAX, name, " is ", *size, ", but must lie between ",
          least, " and ", INT32_MAX);
  return *size;
}

// Of a real signal's spectrum, those that the others mirror.
constexpr int64_t OneSidedBins(int64_t length) {
  return length < 0 ? GS_UNKNOWN_SIZE : length / 2 + 1;
}

}  // namespace gs::ops
