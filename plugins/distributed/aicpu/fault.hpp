// What can be wrong with a task code, its tables, an address or a wait.
#pragma once

#include <array>
#include <string_view>
#include <utility>

#include "gearshift/cpp/error.hpp"

namespace gs::distributed {

// In the order in which a task is checked.
enum class FaultKind {
  kTruncated,
  kBadOperands,
  kBadRank,
  kMissingAttributes,
  kBadTileRank,
  kBadAttributes,
  kBadExtent,
  kInconsistentTiling,
  kBadAttrIndex,
  kBadExprIndex,
  kBadTensorIndex,
  kBadGroup,
  kOffsetOutOfRange,
  kWindowOverflow,
  kFieldOverflow,
  kUnknownOpcode,
  kTooManyTasks,
  kOvershoot,
  kConfigMismatch,
};

inline std::string_view FaultName(FaultKind kind) {
  static constexpr std::array kNames = {
      "truncated",           "bad_operands",    "bad_rank",         "missing_attributes",
      "bad_tile_rank",       "bad_attributes",  "bad_extent",       "inconsistent_tiling",
      "bad_attr_index",      "bad_expr_index",  "bad_tensor_index", "bad_group",
      "offset_out_of_range", "window_overflow", "field_overflow",   "unknown_opcode",
      "too_many_tasks",      "overshoot",       "config_mismatch"};
  return kNames.at(static_cast<size_t>(kind));
}

// Its message opens with the kind's name, then gives the place, the value and what is allowed.
class Fault : public Error {
 public:
  Fault(FaultKind kind, const std::string& detail)
      : Error(GS_INVALID_ARGUMENT, StrCat(FaultName(kind), ": ", detail)), kind_(kind) {}
  FaultKind kind() const { return kind_; }

 private:
  FaultKind kind_;
};

template <typename... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void Refuse(FaultKind kind, const Parts&... parts) {
  throw Fault(kind, StrCat(parts...));
}

// No text is built unless the condition fails.
template <typename... Parts>
void Ensure(bool condition, FaultKind kind, const Parts&... parts) {
  if (!condition) [[unlikely]] {
    Refuse(kind, parts...);
  }
}

}  // namespace gs::distributed
