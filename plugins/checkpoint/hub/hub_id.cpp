#include "hub/hub_id.hpp"

#include <algorithm>
#include <cctype>

namespace gs::checkpoint {
namespace {

// Names with slashes between them.
bool IsPlainPath(std::string_view text) {
  constexpr size_t kLongest = 200;
  const auto is_allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.' || c == '/';
  };
  const std::string enclosed = '/' + std::string(text) + '/';
  const auto has = [&](const char* part) { return enclosed.find(part) != std::string::npos; };
  return text.size() <= kLongest && std::ranges::all_of(text, is_allowed) && !has("//") &&
         !has("/.") && !has("..");
}

std::optional<std::string_view> CutOff(std::string_view& text, char mark) {
  const size_t at = text.find(mark);
  if (at == std::string_view::npos) return std::nullopt;
  const std::string_view tail = text.substr(at + 1);
  text = text.substr(0, at);
  return tail;
}

}  // namespace

std::optional<HubId> ParseHubId(std::string_view text) {
  const std::string_view file = CutOff(text, ':').value_or("");
  const std::string_view revision = CutOff(text, '@').value_or("main");
  // The cache writes the slash as two dashes.
  if (std::ranges::count(text, '/') != 1 || text.find("--") != std::string_view::npos ||
      !IsPlainPath(text) || !IsPlainPath(revision)) {
    return std::nullopt;
  }
  return HubId{std::string(text), std::string(revision), std::string(file)};
}

bool IsHash(std::string_view text, size_t digits) {
  return text.size() == digits && text.find_first_not_of("0123456789abcdef") == std::string::npos;
}

}  // namespace gs::checkpoint
