#include "files/json_file.hpp"

#include <filesystem>
#include <nlohmann/json.hpp>

#include "gearshift/cpp/error.hpp"
#include "gearshift/io/text_file.hpp"

namespace gs::checkpoint {
namespace {

void RequireShallow(std::string_view text) {
  constexpr int kMaxDepth = 64;
  int depth = 0;
  bool in_string = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '\\') ++i;
    if (c == '"') in_string = !in_string;
    if (in_string) continue;
    if (c == ']' || c == '}') --depth;
    if (c == '[' || c == '{') {
      Require(++depth <= kMaxDepth, "it is nested more than ", kMaxDepth, " deep");
    }
  }
}

}  // namespace

Json ParseJson(std::string_view text) {
  RequireShallow(text);
  try {
    return Json::parse(text);
  } catch (const Json::exception& error) {
    constexpr size_t kLongest = 200;  // It quotes the last token, however long.
    const std::string_view message = error.what();
    Fail(GS_INVALID_ARGUMENT, "it is not JSON: ", message.substr(message.find(' ') + 1, kLongest));
  }
}

Json ReadJsonFile(const std::string& folder, const std::string& name) {
  constexpr uintmax_t kMaxBytes = uintmax_t{64} << 20;
  const std::string path = StrCat(folder, '/', name);
  std::error_code error;
  if (!exists(std::filesystem::symlink_status(path, error))) return nullptr;
  const uintmax_t size = std::filesystem::file_size(path, error);
  Require(!error, name, ": cannot read the file: ", error.message());
  return WithContext([&] { return ParseJson(ReadTextFile(path, std::min(size, kMaxBytes))); },
                     name);
}

const Json& MemberOf(const Json& object, const std::string& key) {
  static const Json kAbsent;
  const auto found = object.find(key);
  return found != object.end() ? *found : kAbsent;
}

}  // namespace gs::checkpoint
