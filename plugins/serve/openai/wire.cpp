#include "openai/wire.hpp"

#include <algorithm>
#include <random>

#include "gearshift/io/parse_json.hpp"

namespace gs::serve {
namespace {

constexpr size_t kMaxKeysOfBodyObject = 1024;

const char* ErrorTypeOf(int status) {
  if (status >= 500) return "server_error";
  return status == 429 ? "rate_limit_error" : "invalid_request_error";
}

Json NullIfEmpty(const std::string& text) { return text.empty() ? Json() : Json(text); }

bool IsListOfIds(const Json& value) {
  const auto is_id = [](const Json& id) { return id.is_number_unsigned() && id <= INT32_MAX; };
  return value.is_array() && !value.empty() && std::all_of(value.begin(), value.end(), is_id);
}

}  // namespace

Json OpenAiErrorJson(const Refusal& refusal) {
  return {{"error",
           {{"message", refusal.what()},
            {"type", ErrorTypeOf(refusal.status)},
            {"param", NullIfEmpty(refusal.param)},
            {"code", NullIfEmpty(refusal.code)}}}};
}

Response OpenAiError(const Refusal& refusal) {
  return JsonResponse(OpenAiErrorJson(refusal), refusal.status);
}

void RefuseKey(const std::string& key, const std::string& complaint) {
  throw Refusal(400, StrCat(key, ": ", complaint), "", key);
}

Json ReadBody(std::string_view text) {
  Json given = ParseJson(text, kMaxKeysOfBodyObject);
  Require(given.is_object(), "the body must be a JSON object");
  Json body = Json::object();
  for (const auto& item : given.items()) {
    if (!item.value().is_null()) body[item.key()] = std::move(item.value());
  }
  return body;
}

bool SwitchIn(const Json& object, const char* key) {
  const auto found = object.find(key);
  if (found == object.end() || found->is_null()) return false;
  if (!found->is_boolean()) RefuseKey(key, "expected true or false");
  return found->get<bool>();
}

std::optional<size_t> CountIn(const Json& object, const char* key, size_t least, size_t most) {
  const auto found = object.find(key);
  if (found == object.end()) return std::nullopt;
  if (!found->is_number_unsigned() || *found < least || *found > most) {
    RefuseKey(key, StrCat("expected a whole number from ", least, " to ", most));
  }
  return found->get<size_t>();
}

std::vector<Json> TakeInputs(Json& body, const char* key, size_t most) {
  Json given = std::move(body[key]);
  body.erase(key);
  const auto is_input = [](const Json& value) { return value.is_string() || IsListOfIds(value); };
  std::vector<Json> inputs;
  if (is_input(given)) {
    inputs.push_back(std::move(given));
    return inputs;
  }
  if (!given.is_array() || given.empty() || !std::all_of(given.begin(), given.end(), is_input)) {
    RefuseKey(key, "expected a text, a list of token ids, or a list of either");
  }
  if (given.size() > most) {
    RefuseKey(key, StrCat("there are ", given.size(), ", and the limit is ", most));
  }
  return std::move(given.get_ref<Json::array_t&>());
}

std::string NewReplyId(std::string_view prefix) {
  constexpr size_t kDigits = 24;
  thread_local std::mt19937_64 random(std::random_device{}());
  std::string id(prefix);
  for (size_t i = 0; i < kDigits; ++i) id += "0123456789abcdef"[random() % 16];
  return id;
}

}  // namespace gs::serve
