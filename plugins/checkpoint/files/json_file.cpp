#include "files/json_file.hpp"

#include <filesystem>
#include <nlohmann/json.hpp>

#include "gearshift/cpp/error.hpp"
#include "gearshift/io/text_file.hpp"

namespace gs::checkpoint {

Json ReadJsonFile(const std::string& folder, const std::string& name) {
  constexpr size_t kMaxBytes = size_t{64} << 20;
  const std::string path = StrCat(folder, '/', name);
  std::error_code error;
  if (!exists(std::filesystem::symlink_status(path, error))) return nullptr;
  Require(std::filesystem::is_regular_file(path, error), name, ": it is no file, or a broken link");
  return WithContext([&] { return ParseSortedJson(ReadTextFile(path, kMaxBytes)); }, name);
}

const Json& MemberOf(const Json& object, const std::string& key) {
  static const Json kAbsent;
  const auto found = object.find(key);
  return found != object.end() ? *found : kAbsent;
}

}  // namespace gs::checkpoint
