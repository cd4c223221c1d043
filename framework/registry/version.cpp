// Feature versions, and requests for them.
#include "registry/version.hpp"

#include <charconv>

#include "base/text.hpp"
#include "gearshift/cpp/error.hpp"

namespace gs::framework {

Version Version::Parse(std::string_view text) {
  const auto read = [](std::string_view digits, uint32_t& number) {
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number);
    return error == std::errc() && end == digits.end();
  };
  Version version;
  const size_t dot = text.find('.');
  Require(read(text.substr(0, dot), version.major) &&
              (dot == std::string_view::npos || read(text.substr(dot + 1), version.minor)),
          Quote(text), " is not a version such as 1 or 1.2");
  return version;
}

std::string Version::ToString() const { return StrCat(major, '.', minor); }

Requirement Requirement::Parse(std::string_view text) {
  const size_t at = text.find('@');
  Requirement requirement{.name = std::string(text.substr(0, at))};
  if (at != std::string_view::npos) requirement.version = Version::Parse(text.substr(at + 1));
  return requirement;
}

std::string Requirement::ToString() const {
  if (!version) return name;
  return version->minor == 0 ? StrCat(name, '@', version->major)
                             : StrCat(name, '@', version->ToString());
}

}  // namespace gs::framework
