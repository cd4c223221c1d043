// What turns a word into ids.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "models/vocabulary.hpp"

namespace gs::tokenizer {

// The tokens that a model may use. Vocabularies often hold control tokens too, and those are hidden
// from a user's text.
struct Lookup {
  bool Allows(int32_t id) const {
    return id != kNoToken && (hidden == nullptr || !(*hidden)[static_cast<size_t>(id)]);
  }
  int32_t Find(std::string_view text) const {
    const int32_t id = vocabulary->Find(text);
    return Allows(id) ? id : kNoToken;
  }

  const Vocabulary* vocabulary;
  const std::vector<bool>* hidden = nullptr;
};

// Appends the ids of a word. It keeps its working memory, so it serves one thread.
using WordEncoder = std::function<void(std::string_view word, std::vector<int32_t>& ids)>;

class Model {
 public:
  virtual ~Model() = default;
  virtual WordEncoder NewEncoder(Lookup lookup) const = 0;
};

// What becomes of text that has no token.
struct Fallback {
  // Appends the tokens of its bytes, if all of them exist.
  bool AppendBytes(std::string_view text, std::vector<int32_t>& ids) const {
    if (!byte_tokens) return false;
    for (const char byte : text) {
      if ((*byte_tokens)[static_cast<uint8_t>(byte)] == kNoToken) return false;
    }
    for (const char byte : text) ids.push_back((*byte_tokens)[static_cast<uint8_t>(byte)]);
    return true;
  }

  int32_t unknown = kNoToken;
  bool fuses_unknown = false;
  std::optional<std::array<int32_t, 256>> byte_tokens = {};
};

using MergeList = std::vector<std::pair<std::string_view, std::string_view>>;

// "left right".
MergeList::value_type SplitMerge(std::string_view merge);

// Merges neighbours, the earliest of `merges` first. Without an unknown token, text that has no
// token is dropped. With `prefers_whole`, a word that is a token is not taken apart.
std::unique_ptr<Model> MakeBpe(const Vocabulary& vocabulary, const MergeList& merges,
                               const Fallback& fallback, bool prefers_whole);

// Merges the neighbours whose union has the highest score, as SentencePiece does.
std::unique_ptr<Model> MakeScoredBpe(std::vector<double> scores, const Fallback& fallback);

// Takes the longest piece, from left to right.
std::unique_ptr<Model> MakeWordPiece(std::string prefix, int32_t unknown, size_t max_characters);

// Takes the pieces whose scores sum highest.
std::unique_ptr<Model> MakeUnigram(const Vocabulary& vocabulary, std::vector<double> scores,
                                   const Fallback& fallback);

}  // namespace gs::tokenizer
