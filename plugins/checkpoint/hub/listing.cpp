#include "hub/listing.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <nlohmann/json.hpp>

#include "files/gguf_names.hpp"
#include "files/safetensors.hpp"

namespace gs::checkpoint {
namespace {

constexpr auto kSmallFiles = std::to_array<std::string_view>(
    {"config.json", "generation_config.json", "tokenizer.json", "tokenizer_config.json",
     "special_tokens_map.json", "chat_template.jinja", "chat_template.json", "modules.json",
     "sentence_bert_config.json", "config_sentence_transformers.json", kSafetensorsIndex});

// sentence-transformers numbers its folders: 1_Pooling, 2_Dense.
bool IsOfModule(const std::string& path, const std::string& name) {
  return std::isdigit(static_cast<unsigned char>(path[0])) != 0 && path[1] == '_' &&
         path.substr(path.find('/') + 1) == name;
}

bool HasSafetensors(const Listing& listing) {
  return listing.contains(kSafetensorsFile) || listing.contains(kSafetensorsIndex);
}

}  // namespace

void AddPage(const std::string& json, Listing& listing) {
  constexpr size_t kLongestPath = 1024;
  const Json page = ParseSortedJson(json);
  Require(page.is_array(), "it is not a list of files");
  for (const Json& entry : page) {
    if (MemberOf(entry, "type") != "file") continue;
    const Json& path = MemberOf(entry, "path");
    const Json& size = MemberOf(entry, "size");
    Require(path.is_string() && size.is_number_unsigned(), "a file has no path or no size");
    const auto name = path.get<std::string>();
    Require(name.size() <= kLongestPath, "a path has more than ", kLongestPath, " bytes");
    RequireInsideFolder(name);
    listing[name] = size.get<size_t>();
  }
}

std::vector<std::string> GgufFiles(const Listing& listing, const std::string& tag) {
  std::vector<std::string> names;
  for (const auto& [name, size] : listing) names.push_back(name);
  const std::vector<std::string> models = GgufModelsAmong(names);
  if (tag.empty() && (models.empty() || HasSafetensors(listing))) return {};
  return GgufShards(ChooseGguf(models, tag, "choose one with OWNER/NAME:FILE, or its ending"));
}

std::vector<std::string> SmallFiles(const Listing& listing) {
  if (!listing.contains("config.json") && !listing.contains("tokenizer.json")) {
    Fail(GS_NOT_FOUND, "it has no config.json, tokenizer.json or GGUF file");
  }
  std::vector<std::string> names;
  for (const auto& [name, size] : listing) {
    if (std::ranges::count(kSmallFiles, name) > 0 || IsOfModule(name, "config.json")) {
      names.push_back(name);
    }
  }
  return names;
}

std::vector<std::string> WeightFiles(const Listing& listing, const std::string& folder) {
  if (!HasSafetensors(listing)) Fail(GS_NOT_FOUND, "it has no weights in safetensors or GGUF");
  std::vector<std::string> names;
  if (listing.contains(kSafetensorsFile)) {
    names.emplace_back(kSafetensorsFile);
  } else {
    std::ranges::copy(ShardsOfFolder(folder), std::back_inserter(names));
  }
  for (const auto& [name, size] : listing) {
    if (IsOfModule(name, kSafetensorsFile)) names.push_back(name);
  }
  return names;
}

}  // namespace gs::checkpoint
