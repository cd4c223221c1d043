#include "gearshift/cpp/error.hpp"
#include "models/model.hpp"
#include "unicode/utf8.hpp"

namespace gs::tokenizer {
namespace {

class WordPiece : public Model {
 public:
  WordPiece(std::string prefix, int32_t unknown, size_t max_characters)
      : prefix_(std::move(prefix)), unknown_(unknown), max_characters_(max_characters) {}

  WordEncoder NewEncoder(Lookup lookup) const override {
    return [this, lookup](std::string_view word, std::vector<int32_t>& ids) {
      const size_t before = ids.size();
      if (CountCharacters(word) > max_characters_ || !AppendPieces(word, lookup, ids)) {
        ids.resize(before);
        ids.push_back(unknown_);
      }
    };
  }

 private:
  bool AppendPieces(std::string_view word, Lookup lookup, std::vector<int32_t>& ids) const {
    std::string piece;
    for (size_t at = 0; at < word.size();) {
      const size_t prefix_bytes = at == 0 ? 0 : prefix_.size();
      piece.assign(prefix_, 0, prefix_bytes).append(word.substr(at, lookup.vocabulary->longest()));
      int32_t id = kNoToken;
      while (piece.size() > prefix_bytes) {
        id = lookup.Find(piece);
        if (id != kNoToken) break;
        piece.resize(StartBefore(piece, piece.size()));
      }
      if (id == kNoToken) return false;
      ids.push_back(id);
      at += piece.size() - prefix_bytes;
    }
    return true;
  }

  std::string prefix_;
  int32_t unknown_;
  size_t max_characters_;
};

}  // namespace

std::unique_ptr<Model> MakeWordPiece(std::string prefix, int32_t unknown, size_t max_characters) {
  Require(unknown != kNoToken, "the vocabulary lacks its unknown token");
  return std::make_unique<WordPiece>(std::move(prefix), unknown, max_characters);
}

}  // namespace gs::tokenizer
