// A request's chat, and what a template is given for it.
#pragma once

#include <string>
#include <vector>

#include "chat/dialect.hpp"

namespace gs::text {

struct Conversation {
  Json messages;      // Their content is text, and their calls' arguments are objects.
  Json listed_tools;  // As the request gave them, or null.
  Json variables = Json::object();
  bool adds_generation_prompt = true;

  // What the answer may do.
  std::vector<Tool> tools;
  bool must_call = false;
  bool may_call_several = true;
};

// Each takes the value of one key of a request, in OpenAI's form. The tools come before the choice.
void ReadMessages(Json messages, Conversation& conversation);
void ReadTools(const Json& tools, Conversation& conversation);
void ReadToolChoice(const Json& choice, Conversation& conversation);

Chat ChatFor(const Conversation& conversation, const Dialect& dialect);

}  // namespace gs::text
