// JSON that keeps the order of its keys, and that neither deep nesting nor bad UTF-8 can upset.
#include "base/json.hpp"

#include "gearshift/cpp/error.hpp"

namespace gs::framework {
namespace {

constexpr int kMaxJsonDepth = 64;

// Copying and printing recurse, so depth is checked before there is a tree.
void CheckJsonDepth(std::string_view text) {
  int depth = 0;
  bool in_string = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '"') {
      in_string = !in_string;
    } else if (in_string) {
      if (c == '\\') ++i;
    } else if (c == '[' || c == '{') {
      Require(++depth <= kMaxJsonDepth, "JSON may nest at most ", kMaxJsonDepth, " levels");
    } else if (c == ']' || c == '}') {
      --depth;
    }
  }
}

}  // namespace

Json ParseJson(std::string_view text) {
  CheckJsonDepth(text);
  try {
    return Json::parse(text);
  } catch (const Json::exception& error) {
    const std::string_view tagged = error.what();
    Fail(GS_INVALID_ARGUMENT, "malformed JSON:", tagged.substr(tagged.find(']') + 1));
  }
}

std::string DumpJson(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

std::string PlainText(const Json& json) {
  return json.is_string() ? json.get<std::string>() : DumpJson(json);
}

bool IsUtf8(const std::string& text) {
  try {
    return !Json(text).dump().empty();
  } catch (const Json::type_error&) {
    return false;
  }
}

}  // namespace gs::framework
