// text.generate: completes many requests together.
#include "gearshift/steps/openai_forms.hpp"
#include "steps/requests.hpp"
#include "steps/runner.hpp"
#include "steps/steps.hpp"

namespace gs::text {
namespace {

Json LogprobsJson(const std::vector<Completion::Token>& tokens) {
  const auto json_of = [](gs_scored_token token) {
    return Json{{"id", token.id}, {"logprob", token.logprob}};
  };
  Json list = Json::array();
  for (const Completion::Token& token : tokens) {
    Json top = Json::array();
    for (const gs_scored_token other : token.top) top.push_back(json_of(other));
    list.push_back(json_of(token.chosen));
    list.back()["top"] = std::move(top);
  }
  return list;
}

Json CompletionJson(const Completion& completion, bool is_chat) {
  completion.ThrowIfFailed();
  Json ids = Json::array();
  for (const Completion::Token& token : completion.tokens) ids.push_back(token.chosen.id);
  Json result = {{"text", completion.text},
                 {"ids", ids},
                 {"finish_reason", completion.finish_reason()},
                 {"prompt_tokens", completion.prompt_tokens},
                 {"cached_tokens", completion.cached_tokens},
                 {"logprobs", LogprobsJson(completion.tokens)}};
  if (!completion.scored_prompt.empty()) {
    result["prompt_logprobs"] = LogprobsJson(completion.scored_prompt);
  }
  if (is_chat) result["message"] = AssistantMessage(completion);
  return result;
}

// A request's own keys win over the flags.
Json WithFlags(const Json& own, const Json& flags, bool is_chat) {
  Json request = flags;
  for (const auto& item : own.items()) {
    if (!item.value().is_null()) request[item.key()] = item.value();
  }
  if (is_chat && request.contains("prompt") && !request.contains("messages")) {
    request["messages"] = Json::array({{{"role", "user"}, {"content", own.at("prompt")}}});
    request.erase("prompt");
  }
  return request;
}

std::vector<GivenRequest> ExpandedRequests(const StepCall& call) {
  const Json flags = SamplingKeysOf(call);
  std::vector<GivenRequest> requests;
  for (const GivenRequest& given : RequestsOf(call)) {
    const Json request = WithFlags(given.keys, flags, call.Flag("chat"));
    for (Json& choice : WithContext([&] { return ChoicesOf(request); }, given.place)) {
      requests.push_back({std::move(choice), given.place});
    }
  }
  return requests;
}

std::string CompletionsText(const Json& completions) {
  std::string text;
  for (size_t i = 0; i < completions.size(); ++i) {
    text += StrCat('[', i + 1, "] ", completions[i].at("text").get<std::string>(), '\n');
  }
  return text;
}

}  // namespace

void Generate(const StepCall& call) {
  const std::vector<GivenRequest> requests = ExpandedRequests(call);
  TextEngine::Listener show;
  if (requests.size() == 1) show = Streaming(call);

  Json completions;
  const auto work = [&](RankEngine& rank) {
    const std::vector<size_t> share = rank.ShareOf(requests.size());
    std::vector<std::shared_ptr<const Completion>> answers;
    answers.reserve(share.size());
    for (const size_t i : share) {
      answers.push_back(
          WithContext([&] { return rank.Submit(requests[i].keys, show); }, requests[i].place));
    }
    rank.StepUntilDone();
    Json own = Json::array();
    for (size_t i = 0; i < share.size(); ++i) {
      const GivenRequest& request = requests[share[i]];
      const bool is_chat = request.keys.contains("messages");
      own.push_back(
          WithContext([&] { return CompletionJson(*answers[i], is_chat); }, request.place));
    }
    completions = rank.GatherItems(own);
  };
  // Nobody waits for the next token of several answers, so their prompts go in large chunks.
  Runner runner(call);
  if (!runner.Run({{"chunk_tokens", "65536"}}, work)) return;

  call.SetJson("completions", JsonText(completions));
  runner.Report(show ? "\n" : CompletionsText(completions));
}

}  // namespace gs::text
