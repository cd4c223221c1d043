// JSON that keeps the order of its keys, and that neither deep nesting nor bad UTF-8 can upset.
#pragma once

#include <nlohmann/json.hpp>
#include <string>

#include "gearshift/io/parse_json.hpp"

namespace gs::framework {

using Json = nlohmann::ordered_json;

// Bytes that are not UTF-8, as in some file names, become U+FFFD.
std::string DumpJson(const Json& json, int indent = -1);

// A string as it is, and anything else as JSON.
std::string PlainText(const Json& json);

bool IsUtf8(const std::string& text);

}  // namespace gs::framework
