// What transformers keeps beside tokenizer.json: the tokens' roles, and the chat templates.
#include <unordered_map>

#include "gearshift/cpp/byte_order_mark.hpp"
#include "gearshift/cpp/error.hpp"
#include "gearshift/cpp/numbers.hpp"
#include "gearshift/io/files.hpp"
#include "gearshift/io/text_file.hpp"
#include "jinja/json.hpp"
#include "readers/readers.hpp"

namespace gs::tokenizer {
namespace {

// Not ReadTextFile, which ends the last line and so would change a template.
std::string ReadUtf8(const std::string& path) {
  constexpr size_t kMaxFileBytes = size_t{256} << 20;
  std::string text = ReadFile(path, kMaxFileBytes);
  if (HasUtf16Mark(text)) text = WithContext([&] { return Utf16ToUtf8(text); }, path);
  text.erase(0, text.size() - WithoutUtf8Mark(text).size());
  return text;
}

// Empty if there is no such file.
jinja::Dict ReadSettings(const std::string& path) {
  if (!IsFile(path)) return {};
  const std::string json = ReadUtf8(path);
  const auto settings = WithContext([&] { return jinja::ParseJson(json, Origin::kTrusted); }, path);
  Require(settings.kind() == jinja::Kind::kDict, path, ": it must hold an object");
  return settings.dict();
}

// Undefined if `object` is no object, or lacks the key.
jinja::Value SettingOf(const jinja::Value& object, std::string_view key) {
  const jinja::Value* found =
      object.kind() == jinja::Kind::kDict ? object.dict().Find(key) : nullptr;
  return found != nullptr ? *found : jinja::Value();
}

// A token is its text, or an object that has it as content.
void NameTokens(const jinja::Dict& settings, std::map<std::string, std::string>& named) {
  for (const auto& [key, value] : settings.items()) {
    const jinja::Value content = value.is_text() ? value : SettingOf(value, "content");
    if (key.view().ends_with("_token") && content.is_text()) {
      named[std::string(key.view())] = content.view();
    } else if (key.view().ends_with("_special_tokens") && value.kind() == jinja::Kind::kDict) {
      NameTokens(value.dict(), named);
    }
  }
}

AddedToken ListedToken(std::string_view id_text, const jinja::Value& entry) {
  const int64_t id = NumberFromText<int64_t>(id_text).value_or(-1);
  const jinja::Value content = SettingOf(entry, "content");
  Require(content.is_text(), "the added token ", id_text, " has no content");
  const auto flag = [&](std::string_view key) { return SettingOf(entry, key).is_true(); };
  return {.content = std::string(content.view()),
          .id = CheckedId(id),
          .is_special = flag("special"),
          .is_normalized = flag("normalized"),
          .is_whole_word = flag("single_word"),
          .strips_left = flag("lstrip"),
          .strips_right = flag("rstrip")};
}

// As in transformers, a token that only the settings list is added too, and a named one is special.
void CompleteAddedTokens(const jinja::Value* listed, Parts& parts) {
  std::vector<AddedToken>& tokens = parts.added_tokens;
  std::unordered_map<std::string, size_t> places;
  for (size_t at = 0; at < tokens.size(); ++at) places[tokens[at].content] = at;
  const auto add = [&](const AddedToken& token) {
    if (places.emplace(token.content, tokens.size()).second) tokens.push_back(token);
  };
  if (listed != nullptr && listed->kind() == jinja::Kind::kDict) {
    for (const auto& [id, entry] : listed->dict().items()) add(ListedToken(id.view(), entry));
  }
  for (const auto& [name, content] : parts.chat.named_tokens) {
    if (const int32_t id = parts.vocabulary.Find(content); id != kNoToken) add({content, id});
    const auto found = places.find(content);
    if (found == places.end()) continue;
    AddedToken& token = tokens[found->second];
    token.is_special = true;
    if (name == "bos_token") parts.bos_id = token.id;
    if (name == "eos_token") parts.stop_ids.push_back(token.id);
  }
}

// One template, or a list of named ones.
void TakeTemplates(const jinja::Dict& settings, const std::string& path, ChatParts& chat) {
  const jinja::Value* given = settings.Find("chat_template");
  if (given == nullptr || given->kind() == jinja::Kind::kNone) return;
  const auto source_of = [&](const jinja::Value& text) {
    Require(text.is_text(), path, ": chat_template must be a text, or a list of named ones");
    return TemplateSource{std::string(text.view()), path + ": chat_template"};
  };
  if (given->kind() != jinja::Kind::kList) {
    chat.plain = source_of(*given);
    return;
  }
  for (const jinja::Value& entry : given->list()) {
    const TemplateSource source = source_of(SettingOf(entry, "template"));
    const jinja::Value name = SettingOf(entry, "name");
    if (name.is_text() && name.view() == "default") chat.plain = source;
    if (name.is_text() && name.view() == "tool_use") chat.with_tools = source;
  }
}

std::optional<TemplateSource> TemplateFile(const std::string& path) {
  if (!IsFile(path)) return std::nullopt;
  return TemplateSource{ReadUtf8(path), path};
}

}  // namespace

Parts ReadFolder(const std::string& folder) {
  const std::string path = folder + "/tokenizer.json";
  if (!IsFile(path)) {
    Fail(GS_NOT_FOUND, path,
         ": there is no such file; transformers writes it with save_pretrained on a tokenizer");
  }
  const std::string json = ReadUtf8(path);
  Parts parts = WithContext([&] { return ReadTokenizerJson(json); }, path);

  const std::string settings_path = folder + "/tokenizer_config.json";
  const jinja::Dict settings = ReadSettings(settings_path);
  const jinja::Value* listed = settings.Find("added_tokens_decoder");
  NameTokens(settings, parts.chat.named_tokens);
  if (listed == nullptr) {
    NameTokens(ReadSettings(folder + "/special_tokens_map.json"), parts.chat.named_tokens);
  }
  WithContext([&] { CompleteAddedTokens(listed, parts); }, settings_path);

  ChatParts& chat = parts.chat;
  chat.plain = TemplateFile(folder + "/chat_template.jinja");
  chat.with_tools = TemplateFile(folder + "/additional_chat_templates/tool_use.jinja");
  if (!chat.plain) TakeTemplates(settings, settings_path, chat);
  if (const std::string older = folder + "/chat_template.json"; !chat.plain) {
    TakeTemplates(ReadSettings(older), older, chat);
  }
  return parts;
}

}  // namespace gs::tokenizer
