// Feature versions, and requests for them.
#include "registry/version.hpp"

#include <charconv>

#include "base/text.hpp"
#include "gearshift/cpp/error.hpp"

namespace gs::framework {
namespace {

std::optional<Version> ReadVersion(std::string_view text) {
  const auto read = [](std::string_view digits, uint32_t& number) {
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number);
    return error == std::errc() && end == digits.end();
  };
  Version version;
  const size_t dot = text.find('.');
  if (!read(text.substr(0, dot), version.major)) return std::nullopt;
  if (dot != std::string_view::npos && !read(text.substr(dot + 1), version.minor))
    return std::nullopt;
  return version;
}

}  // namespace

Version Version::Parse(std::string_view text) {
  const std::optional<Version> version = ReadVersion(text);
  if (!version) Fail(GS_INVALID_ARGUMENT, Quote(text), " is not a version such as 1 or 1.2");
  return *version;
}

std::string Version::ToString() const { return StrCat(major, '.', minor); }

VersionRange VersionRange::Parse(std::string_view text) {
  const Strings relations = {"", "=", "<", "<=", ">", ">="};
  VersionRange range;
  Strings plain;
  for (const std::string& part : Split(text, ',')) {
    const size_t start = std::min(part.find_first_not_of(" <=>"), part.size());
    std::string relation = part.substr(0, start);
    std::erase(relation, ' ');
    const std::string bound = part.substr(start, part.find_last_not_of(' ') + 1 - start);
    const std::optional<Version> version = ReadVersion(bound);
    if (!version || !Contains(relations, relation)) {
      Fail(GS_INVALID_ARGUMENT, Quote(text),
           " is not a version such as 1 or 1.2, nor a range such as =1.2 or >=1.2,<3");
    }
    range.conditions_.push_back({relation, *version, Contains(bound, '.')});
    plain.push_back(relation + bound);
  }
  range.text_ = Join(plain, ",");
  return range;
}

bool VersionRange::Holds(Version version) const {
  return std::ranges::all_of(conditions_, [&](const Condition& c) { return c.Holds(version); });
}

bool VersionRange::Condition::Holds(Version version) const {
  // A later minor version only adds; another major version is another thing.
  if (relation.empty()) return version.major == bound.major && version >= bound;
  if (!has_minor) version.minor = 0;
  if (version == bound) return relation.ends_with('=');
  return relation.starts_with(version < bound ? '<' : '>');
}

Requirement Requirement::Parse(std::string_view text) {
  const size_t at = text.find('@');
  Requirement requirement{.name = std::string(text.substr(0, at))};
  if (at != std::string_view::npos) requirement.versions = VersionRange::Parse(text.substr(at + 1));
  return requirement;
}

std::string Requirement::ToString() const {
  return versions.text().empty() ? name : StrCat(name, '@', versions.text());
}

}  // namespace gs::framework
