// A choice's log-probabilities, in a chat's form or a completion's. They are written as they come,
// so that a long reply's end holds no step up.
#pragma once

#include <string>

#include "gearshift/cpp/text.hpp"

namespace gs::serve {

class LogprobWriter {
 public:
  LogprobWriter(const TextEngine& engine, bool is_chat) : engine_(&engine), is_chat_(is_chat) {}

  // The piece has a token.
  void Add(const gs_text_piece& piece);

  // The JSON of those since the last call.
  std::string Take();

 private:
  void AddToChat(const gs_text_piece& piece);
  void AddToCompletion(const gs_text_piece& piece);
  void MoveOffset(const gs_text_piece& piece);

  const TextEngine* engine_;
  bool is_chat_;

  // The insides of JSON lists. A chat has only the first.
  std::string tokens_;
  std::string logprobs_;
  std::string tops_;
  std::string offsets_;

  std::string echo_;
  size_t echoed_bytes_ = 0;
  size_t offset_ = 0;  // In characters of the choice's text.
};

}  // namespace gs::serve
