// Feature versions, and requests for them.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace gs::framework {

struct Version {
  // "1.2", or "1" for 1.0.
  static Version Parse(std::string_view text);

  std::string ToString() const;
  auto operator<=>(const Version&) const = default;

  uint32_t major = 0;
  uint32_t minor = 0;
};

struct Requirement {
  // "NAME" or "NAME@VERSION".
  static Requirement Parse(std::string_view text);

  // A later minor version only adds; another major version is another thing.
  bool Accepts(Version offered) const {
    return !version || (offered.major == version->major && offered.minor >= version->minor);
  }

  std::string ToString() const;

  std::string name;
  std::optional<Version> version;
};

}  // namespace gs::framework
