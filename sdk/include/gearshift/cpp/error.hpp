// Exceptions inside a plugin, statuses at its boundary.
#pragma once

#include <concepts>
#include <exception>
#include <memory>
#include <new>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>

#include "gearshift/base.h"

namespace gs {

class Error : public std::runtime_error {
 public:
  Error(gs_code code, const std::string& message) : std::runtime_error(message), code_(code) {}
  gs_code code() const { return code_; }

 private:
  gs_code code_;
};

// Joins strings and numbers, and any type that has an AppendTo(std::string&, const T&).
template <typename... Parts>
std::string StrCat(const Parts&... parts) {
  std::string text;
  const auto append = [&text]<typename Part>(const Part& part) {
    if constexpr (std::is_convertible_v<const Part&, std::string_view> ||
                  std::same_as<Part, char>) {
      text += part;
    } else if constexpr (std::is_arithmetic_v<Part>) {
      text += std::to_string(part);
    } else {
      AppendTo(text, part);
    }
  };
  (append(parts), ...);
  return text;
}

template <typename... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void Fail(gs_code code, const Parts&... parts) {
  throw Error(code, StrCat(parts...));
}

// For input that is wrong.
template <typename... Parts>
void Require(bool condition, const Parts&... parts) {
  if (!condition) [[unlikely]] {
    Fail(GS_INVALID_ARGUMENT, parts...);
  }
}

// For input that is valid, but beyond this implementation.
template <typename... Parts>
void RequireSupport(bool condition, const Parts&... parts) {
  if (!condition) [[unlikely]] {
    Fail(GS_UNSUPPORTED, parts...);
  }
}

struct StatusDeleter {
  void operator()(gs_status* status) const { gs_status_free(status); }
};
using OwnedStatus = std::unique_ptr<gs_status, StatusDeleter>;

// Takes over a status, and throws it if it is a failure.
inline void Check(gs_status* status) {
  if (status != nullptr) [[unlikely]] {
    const OwnedStatus owned(status);
    throw Error(owned->code, owned->message);
  }
}

// Only inside a catch block.
[[gnu::cold]] inline gs_status* StatusOfCurrentException() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return gs_status_new(error.code(), error.what());
  } catch (const std::bad_alloc&) {
    return gs_status_new(GS_OUT_OF_MEMORY, "out of memory");
  } catch (const std::exception& error) {
    return gs_status_new(GS_INTERNAL, error.what());
  } catch (...) {
    return gs_status_new(GS_INTERNAL, "unknown exception");
  }
}

// Wraps the body of every function that C can call.
template <std::invocable Body>
gs_status* Guard(const Body& body) noexcept {
  try {
    body();
    return nullptr;
  } catch (...) {
    return StatusOfCurrentException();
  }
}

// Runs body; an Error leaves with the place and a colon before its message.
template <std::invocable Body, typename... Parts>
decltype(auto) WithContext(const Body& body, const Parts&... place) {
  try {
    return body();
  } catch (const Error& error) {
    Fail(error.code(), place..., ": ", error.what());
  }
}

}  // namespace gs
