// The body of a chat or a completion: what the engine is asked, and how the reply is to look.
#pragma once

#include <string>
#include <vector>

#include "gearshift/io/step_output.hpp"

namespace gs::serve {

struct ReplyForm {
  bool is_chat = false;
  bool is_stream = false;
  bool has_logprobs = false;
  bool has_token_ids = false;
  bool streams_usage = false;         // In a last chunk.
  bool always_streams_usage = false;  // In every chunk.
  size_t choices_of_prompt = 1;
};

struct CompletionRequest {
  ReplyForm form;
  std::vector<std::string> choices;  // A request for the engine each, across prompts and then `n`.
};

// The body is from ReadBody. Most values are the engine's to check.
CompletionRequest ReadCompletionRequest(Json body, bool is_chat);

}  // namespace gs::serve
