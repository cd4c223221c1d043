// Refusals of a request's values.
#pragma once

#include <string>

#include "gearshift/io/step_output.hpp"

namespace gs::text {

inline constexpr size_t kMaxKeysOfObject = 1024;

inline std::string Shown(const Json& value) {
  constexpr size_t kMostBytes = 40;
  const std::string text = value.dump(-1, ' ', true);
  return text.size() <= kMostBytes ? text : text.substr(0, kMostBytes) + "...";
}

inline void Expect(bool is_right, const char* wanted, const Json& value) {
  if (!is_right) Fail(GS_INVALID_ARGUMENT, "expected ", wanted, ", not ", Shown(value));
}

}  // namespace gs::text
