// OpenAI's forms around the text engine, which the command and the server share.
#pragma once

#include <vector>

#include "gearshift/cpp/text.hpp"
#include "gearshift/io/step_output.hpp"

namespace gs {

inline constexpr size_t kMaxChoices = 128;

// The engine gives a request one answer. So one with `n` becomes so many, with successive seeds.
std::vector<Json> ChoicesOf(Json request);

Json ToolCallJson(const Completion::ToolCall& call);

// A chat's answer, as it goes back into a conversation.
Json AssistantMessage(const Completion& completion);

}  // namespace gs
