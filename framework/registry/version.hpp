// Feature versions, and requests for them.
#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace gs::framework {

struct Version {
  // "1.2", or "1" for 1.0.
  static Version Parse(std::string_view text);

  std::string ToString() const;
  auto operator<=>(const Version&) const = default;

  uint32_t major = 0;
  uint32_t minor = 0;
};

// By default, every version.
class VersionRange {
 public:
  // Conditions with commas between them, all of which must hold. A plain "1.2" is 1.2 or a later
  // 1.x. After =, <, <=, > or >=, a version without a minor stands for all of its minors.
  static VersionRange Parse(std::string_view text);

  bool Holds(Version version) const;
  const std::string& text() const { return text_; }

 private:
  struct Condition {
    bool Holds(Version version) const;

    std::string relation;
    Version bound;
    bool has_minor;
  };

  std::string text_;
  std::vector<Condition> conditions_;
};

struct Requirement {
  // "NAME" or "NAME@RANGE".
  static Requirement Parse(std::string_view text);

  std::string ToString() const;

  std::string name;
  VersionRange versions;
};

}  // namespace gs::framework
