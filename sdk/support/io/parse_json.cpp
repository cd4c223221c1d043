#include "gearshift/io/parse_json.hpp"

#include <array>
#include <nlohmann/json.hpp>

#include "gearshift/cpp/error.hpp"

namespace gs {
namespace {

constexpr size_t kMaxJsonDepth = 64;
constexpr size_t kLongestComplaint = 240;  // The parser quotes the last token, however long.

// Copying and printing recurse, so depth is checked before there is a tree.
void CheckJsonSize(std::string_view text, size_t max_keys) {
  std::array<size_t, kMaxJsonDepth + 1> keys{};
  size_t depth = 0;
  bool in_string = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '"') {
      in_string = !in_string;
    } else if (in_string) {
      if (c == '\\') ++i;
    } else if (c == '[' || c == '{') {
      Require(++depth <= kMaxJsonDepth, "JSON may nest at most ", kMaxJsonDepth, " levels");
      keys[depth] = 0;
    } else if ((c == ']' || c == '}') && depth > 0) {
      --depth;
    } else if (c == ':') {
      Require(++keys[depth] <= max_keys, "a JSON object may have at most ", max_keys, " keys");
    }
  }
}

template <typename Tree>
Tree ParseInto(std::string_view text, size_t max_keys) {
  CheckJsonSize(text, max_keys);
  try {
    return Tree::parse(text);
  } catch (const nlohmann::json::exception& error) {
    const std::string_view tagged = error.what();
    Fail(GS_INVALID_ARGUMENT,
         "malformed JSON:", tagged.substr(tagged.find(']') + 1, kLongestComplaint));
  }
}

}  // namespace

nlohmann::ordered_json ParseJson(std::string_view text, size_t max_keys) {
  return ParseInto<nlohmann::ordered_json>(text, max_keys);
}

nlohmann::json ParseSortedJson(std::string_view text) {
  return ParseInto<nlohmann::json>(text, SIZE_MAX);
}

}  // namespace gs
