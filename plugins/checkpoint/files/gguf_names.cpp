#include "files/gguf_names.hpp"

#include <algorithm>
#include <cctype>

#include "gearshift/cpp/numbers.hpp"

namespace gs::checkpoint {
namespace {

constexpr std::string_view kShardEnding = "-00001-of-00002.gguf";

std::string InLowerCase(std::string text) {
  for (char& letter : text) letter = static_cast<char>(std::tolower(static_cast<uint8_t>(letter)));
  return text;
}

bool HasTag(const std::string& name, const std::string& tag) {
  const size_t ending = GgufShards(name).size() > 1 ? kShardEnding.size() : sizeof ".gguf" - 1;
  const std::string stem = InLowerCase('/' + name.substr(0, name.size() - ending));
  return std::ranges::any_of(std::string_view("/-._"),
                             [&](char mark) { return stem.ends_with(mark + InLowerCase(tag)); });
}

}  // namespace

std::vector<std::string> GgufShards(const std::string& path) {
  constexpr size_t kDigits = 5;
  if (path.size() < kShardEnding.size() || !path.ends_with(".gguf")) return {path};
  const std::string stem = path.substr(0, path.size() - kShardEnding.size() + 1);
  const std::string rest = path.substr(stem.size() + kDigits);
  const auto index = NumberFromText<size_t>(path.substr(stem.size(), kDigits));
  const auto count = NumberFromText<size_t>(rest.substr(4, kDigits));
  if (!stem.ends_with('-') || !rest.starts_with("-of-") || !index || !count || *count == 0) {
    return {path};
  }
  std::vector<std::string> shards;
  for (size_t i = 1; i <= *count; ++i)
    shards.push_back(StrCat(stem, StrCat(100'000 + i).substr(1), rest));
  return shards;
}

std::vector<std::string> GgufModelsAmong(const std::vector<std::string>& names) {
  std::vector<std::string> models;
  for (const std::string& name : names) {
    if (!name.ends_with(".gguf") || name.find("mmproj") != std::string::npos) continue;
    const std::string first = GgufShards(name).front();
    if (std::ranges::count(models, first) == 0) models.push_back(first);
  }
  return models;
}

std::string ChooseGguf(const std::vector<std::string>& models, const std::string& tag,
                       const char* advice) {
  if (std::ranges::count(models, tag) > 0) return tag;
  std::vector<std::string> fitting = models;
  std::erase_if(fitting,
                [&](const std::string& name) { return !tag.empty() && !HasTag(name, tag); });
  if (fitting.size() == 1) return fitting[0];
  if (models.empty()) Fail(GS_NOT_FOUND, "it has no GGUF file");
  std::string list;
  for (const std::string& name : fitting.empty() ? models : fitting) list += StrCat("\n  ", name);
  if (fitting.empty()) Fail(GS_NOT_FOUND, "none of its GGUF files is '", tag, "':", list);
  Fail(GS_INVALID_ARGUMENT, "it has several GGUF files; ", advice, ':', list);
}

}  // namespace gs::checkpoint
