#include "gearshift/steps/openai_forms.hpp"

namespace gs {

std::vector<Json> ChoicesOf(Json request) {
  const Json count = request.value("n", Json(1));
  Require(count.is_number_integer() && count >= 1 && count <= kMaxChoices,
          "n: expected a whole number from 1 to ", kMaxChoices);
  request.erase("n");
  if (request.value("best_of", Json()) == count) request.erase("best_of");
  std::vector<Json> choices(count.get<size_t>(), request);
  const Json seed = request.value("seed", Json());
  for (size_t i = 1; i < choices.size() && seed.is_number_integer(); ++i) {
    choices[i]["seed"] = seed.get<uint64_t>() + i;
  }
  return choices;
}

Json ToolCallJson(const Completion::ToolCall& call) {
  return {{"id", call.id},
          {"type", "function"},
          {"function", {{"name", call.name}, {"arguments", call.arguments_json}}}};
}

Json AssistantMessage(const Completion& completion) {
  Json message = {{"role", "assistant"}, {"content", completion.content}};
  if (!completion.reasoning.empty()) message["reasoning_content"] = completion.reasoning;
  for (const Completion::ToolCall& call : completion.tool_calls) {
    message["tool_calls"].push_back(ToolCallJson(call));
  }
  if (!completion.tool_calls.empty() && completion.content.empty()) message["content"] = nullptr;
  return message;
}

}  // namespace gs
