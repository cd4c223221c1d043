// Holds generated text to a JSON schema, a token at a time.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

namespace gs::text {

class Automaton;
class Grammar;

// Any number of sequences may share the result. It throws, and names the place, for a schema that
// is malformed, too large, satisfied by nothing, or that has a keyword that it cannot enforce.
std::shared_ptr<const Grammar> CompileSchema(std::string_view json);

// A vocabulary in the order of its bytes, so that tokens that begin alike are tried together.
class SortedTokens {
 public:
  struct Entry {
    int32_t id;
    uint32_t shared_bytes;  // With the entry before.
  };

  // The bytes stay where they are. A token that has none, such as a special one, is never allowed.
  explicit SortedTokens(std::vector<std::string_view> bytes_by_id);

  std::span<const Entry> entries() const { return entries_; }
  size_t id_count() const { return bytes_by_id_.size(); }
  std::string_view BytesOf(int32_t id) const;

 private:
  std::vector<std::string_view> bytes_by_id_;
  std::vector<Entry> entries_;
};

// Where one sequence stands in its schema. What it allows can always be completed. Any call may
// throw for a schema that is too ambiguous to follow, which should fail only that sequence.
class SchemaGuide {
 public:
  // The tokens and the stop ids outlive it.
  SchemaGuide(std::shared_ptr<const Grammar> grammar, const SortedTokens& tokens,
              std::span<const int32_t> stop_ids);
  SchemaGuide(SchemaGuide&&) noexcept;
  SchemaGuide& operator=(SchemaGuide&&) noexcept;
  ~SchemaGuide();

  // A stop id is allowed once the text is a whole value.
  bool Allows(int32_t id);
  // Sets the logits of all other tokens to minus infinity. It throws if that leaves none.
  void Mask(std::span<float> logits);
  // Takes an allowed token that is no stop id.
  void Accept(int32_t id);
  // The text is a whole value, and nothing can follow it.
  bool is_finished() const;

 private:
  using TokenSet = std::vector<uint64_t>;

  const TokenSet& AllowedTokens();

  std::unique_ptr<Automaton> automaton_;
  const SortedTokens* tokens_;
  std::span<const int32_t> stop_ids_;
  uint32_t state_;
  std::vector<std::pair<uint32_t, TokenSet>> known_sets_;  // By state.
};

}  // namespace gs::text
