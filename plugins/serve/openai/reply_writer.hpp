// Turns the pieces of a request's choices into its reply: one object, or a stream of events.
#pragma once

#include <string>
#include <vector>

#include "openai/completion_request.hpp"
#include "openai/logprobs.hpp"

namespace gs::serve {

std::string EventOf(std::string_view data);

class ReplyWriter {
 public:
  ReplyWriter(const TextEngine& engine, const std::string& model, const ReplyForm& form,
              size_t choices);

  // The piece is no failure. Gives the events that a stream gains by it.
  std::string Add(size_t index, const gs_text_piece& piece);

  // Once all choices have finished: the whole reply, or a stream's last events.
  std::string Finish();

 private:
  // In a stream, it holds only what has not been sent.
  struct Choice {
    LogprobWriter logprobs;
    Completion answer = {};
    std::vector<int32_t> token_ids = {};
    bool has_begun = false;
  };

  std::string Events(size_t index);
  std::string Event(const std::string& choice) const;
  static Json Delta(Choice& choice);
  std::string ChoiceText(size_t index, const char* key, Json value, const char* finish_reason);
  Json Usage() const;

  ReplyForm form_;
  std::string opening_;  // Of the reply and of each chunk, up to the list of choices.
  std::vector<Choice> choices_;
  size_t prompt_tokens_ = 0;
  size_t cached_tokens_ = 0;
  size_t new_tokens_ = 0;
};

}  // namespace gs::serve
