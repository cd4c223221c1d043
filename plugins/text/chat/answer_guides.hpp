// Holds an answer to a schema or to tool calls, once the model has thought.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "chat/answer_reader.hpp"
#include "schema/schema.hpp"

namespace gs::text {

// Thread-safe. It keeps the grammars that it has compiled, since a client sends one schema often.
class AnswerGuides {
 public:
  // The first three outlive it, and it outlives its guides.
  AnswerGuides(const Tokenizer* tokenizer, const Dialect& dialect, std::span<const int32_t> end_ids,
               size_t vocabulary)
      : tokenizer_(tokenizer), dialect_(dialect), end_ids_(end_ids), vocabulary_(vocabulary) {}

  // Nothing if the answer is free. The schema may be empty, and the conversation null.
  std::optional<SchemaGuide> For(const std::string& schema, const Conversation* conversation,
                                 ThoughtState thought);

 private:
  const SortedTokens& Tokens();
  std::shared_ptr<const Grammar> Cached(const std::string& key);
  void Remember(std::string key, std::shared_ptr<const Grammar> grammar);

  const Tokenizer* tokenizer_;
  const Dialect& dialect_;
  std::span<const int32_t> end_ids_;
  size_t vocabulary_;

  std::once_flag has_tokens_;
  std::map<int32_t, std::string> marked_specials_;
  std::unique_ptr<SortedTokens> tokens_;

  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<const Grammar>> grammars_;
  size_t kept_bytes_ = 0;
};

}  // namespace gs::text
