#include "steps/requests.hpp"

#include "engine/json_checks.hpp"
#include "gearshift/io/parse_json.hpp"
#include "gearshift/io/text_file.hpp"

namespace gs::text {
namespace {

constexpr size_t kMaxRequestsFileBytes = size_t{256} << 20;
constexpr size_t kMaxSchemaFileBytes = size_t{1} << 20;

std::vector<GivenRequest> ReadRequestsFile(const std::string& path) {
  const std::string text =
      WithContext([&] { return ReadTextFile(path, kMaxRequestsFileBytes); }, path);
  std::vector<GivenRequest> requests;
  size_t number = 0;
  for (size_t start = 0; start < text.size(); start = text.find('\n', start) + 1) {
    ++number;
    const auto line = std::string_view(text).substr(start, text.find('\n', start) - start);
    if (line.find_first_not_of(" \t") == std::string_view::npos) continue;
    std::string place = StrCat(path, ':', number);
    Json keys;
    const OwnedStatus flaw(Guard([&] { keys = ParseJson(line, kMaxKeysOfObject); }));
    Require(keys.is_object(), place, ": each line must be one JSON object, such as ",
            R"({"prompt": "Hello"})", flaw ? "; " : "", flaw ? flaw->message : "");
    requests.push_back({std::move(keys), std::move(place)});
  }
  Require(!requests.empty(), path, ": it has no requests");
  return requests;
}

}  // namespace

std::vector<GivenRequest> RequestsOf(const StepCall& call) {
  Require(call.Has("prompt") != call.Has("requests"), "give either --prompt or --requests");
  if (call.Has("requests")) return ReadRequestsFile(call.Text("requests"));
  std::vector<GivenRequest> requests;
  for (const std::string& prompt : call.Texts("prompt")) {
    requests.push_back({{{"prompt", prompt}}, StrCat("prompt ", requests.size() + 1)});
  }
  return requests;
}

Json SamplingKeysOf(const StepCall& call) {
  const Json options = Json::parse(call.options_json());
  Json keys = Json::object();
  for (const char* key : {"max_tokens", "temperature", "top_k", "top_p", "min_p", "seed", "stop",
                          "repetition_penalty", "ignore_eos", "logprobs"}) {
    if (options.contains(key)) keys[key] = options.at(key);
  }
  if (call.Has("json_schema")) {
    const std::string path = call.Text("json_schema");
    const auto read = [&] {
      return ParseJson(ReadTextFile(path, kMaxSchemaFileBytes), kMaxKeysOfObject);
    };
    keys["response_format"] = {{"type", "json_schema"},
                               {"json_schema", {{"schema", WithContext(read, path)}}}};
  }
  return keys;
}

}  // namespace gs::text
