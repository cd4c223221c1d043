// JSON that keeps the order of its keys, and that neither deep nesting nor bad UTF-8 can upset.
#include "base/json.hpp"

namespace gs::framework {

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
