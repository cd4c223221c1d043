// The JSON in a checkpoint's files and in the hub's answers.
#pragma once

#include <string>

#include "gearshift/io/parse_json.hpp"

namespace gs::checkpoint {

using Json = nlohmann::json;

// A JSON null if there is no such file. Errors name the file without its folder.
Json ReadJsonFile(const std::string& folder, const std::string& name);

// A JSON null if there is no such member, or no object.
const Json& MemberOf(const Json& object, const std::string& key);

}  // namespace gs::checkpoint
