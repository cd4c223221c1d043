#include <algorithm>

#include "gearshift/cpp/error.hpp"
#include "models/model.hpp"
#include "unicode/utf8.hpp"

namespace gs::tokenizer {
namespace {

class Unigram : public Model {
 public:
  Unigram(const Vocabulary& vocabulary, std::vector<double> scores, const Fallback& fallback)
      : scores_(std::move(scores)), fallback_(fallback) {
    constexpr size_t kMaxPieceBytes = 1024;
    constexpr double kUnknownPenalty = 10;
    Require(!scores_.empty(), "the vocabulary is empty");
    Require(vocabulary.longest() <= kMaxPieceBytes, "a token is longer than ", kMaxPieceBytes,
            " bytes");
    unknown_score_ = *std::min_element(scores_.begin(), scores_.end()) - kUnknownPenalty;
    for (int32_t id = 0; id < vocabulary.size(); ++id) {
      const std::string_view piece = vocabulary.TextOf(id);
      if (piece.empty()) continue;
      uint16_t& longest = longest_[BucketOf(CharacterAt(piece, 0).code)];
      longest = std::max(longest, static_cast<uint16_t>(piece.size()));
    }
  }

  WordEncoder NewEncoder(Lookup lookup) const override {
    return [this, lookup, best = std::vector<Path>()](std::string_view word,
                                                      std::vector<int32_t>& ids) mutable {
      FindPaths(word, lookup, best);
      AppendBestPath(word, lookup, best, ids);
    };
  }

 private:
  // The best way to a position, by its last piece.
  struct Path {
    double score = 0;
    uint32_t bytes = 0;  // 0 until one is found.
    int32_t id = kNoToken;
  };

  static size_t BucketOf(char32_t code) { return code & 0xFFFF; }

  void FindPaths(std::string_view word, Lookup lookup, std::vector<Path>& best) const {
    best.assign(word.size() + 1, {});
    ForEachCharacter(word, [&](char32_t code, Span first) {
      const auto offer = [&](size_t end, int32_t id, double score) {
        score += best[first.begin].score;
        if (best[end].bytes == 0 || score > best[end].score) {
          best[end] = {score, static_cast<uint32_t>(end - first.begin), id};
        }
      };
      const size_t reach = std::max(first.begin + longest_[BucketOf(code)], first.end);
      for (size_t end = first.end; end <= std::min(reach, word.size()); ++end) {
        if (end < word.size() && IsContinuation(word[end])) continue;
        if (const int32_t id = lookup.Find(Cut(word, {first.begin, end})); id != kNoToken) {
          offer(end, id, scores_[static_cast<size_t>(id)]);
        } else if (end == first.end) {
          offer(end, fallback_.unknown, unknown_score_);
        }
      }
    });
  }

  void AppendBestPath(std::string_view word, Lookup lookup, const std::vector<Path>& best,
                      std::vector<int32_t>& ids) const {
    const auto before = std::ssize(ids);
    for (size_t end = word.size(); end > 0;) {
      if (best[end].id != fallback_.unknown) {
        ids.push_back(best[end].id);
        end -= best[end].bytes;
        continue;
      }
      size_t begin = end;
      while (begin > 0 && best[begin].id == fallback_.unknown) begin -= best[begin].bytes;
      const auto run = std::ssize(ids);
      AppendUnknown(Cut(word, {begin, end}), lookup, ids);
      std::reverse(ids.begin() + run, ids.end());
      end = begin;
    }
    std::reverse(ids.begin() + before, ids.end());
  }

  void AppendUnknown(std::string_view run, Lookup lookup, std::vector<int32_t>& ids) const {
    if (const int32_t id = lookup.Find(run); id != kNoToken) {
      ids.push_back(id);
    } else if (!fallback_.AppendBytes(run, ids)) {
      Require(fallback_.unknown != kNoToken, "the tokenizer has no token for '", run, "'");
      ids.push_back(fallback_.unknown);
    }
  }

  std::vector<double> scores_;
  Fallback fallback_;
  double unknown_score_ = 0;
  // By a piece's first character. It bounds the search as a trie would, and costs less to load.
  std::vector<uint16_t> longest_ = std::vector<uint16_t>(0x10000);
};

}  // namespace

std::unique_ptr<Model> MakeUnigram(const Vocabulary& vocabulary, std::vector<double> scores,
                                   const Fallback& fallback) {
  return std::make_unique<Unigram>(vocabulary, std::move(scores), fallback);
}

}  // namespace gs::tokenizer
