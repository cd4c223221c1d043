// Byte-pair encoding: by a list of merges, or by the scores of what they make.
#include <algorithm>
#include <bit>

#include "gearshift/cpp/error.hpp"
#include "models/model.hpp"
#include "unicode/utf8.hpp"

namespace gs::tokenizer {
namespace {

struct Merge {
  float rank = 0;  // The lowest goes first.
  int32_t id = kNoToken;
};

// The symbols of a word as a linked list, and their possible merges as a heap: n log n in all.
class Merger {
 public:
  // A symbol covers the positions from its own to `end`, where the next one lies.
  struct Symbol {
    int32_t id;
    uint32_t previous;
    uint32_t end;
  };

  void Start(const std::vector<int32_t>& ids) {
    symbols_.clear();
    for (uint32_t at = 0; at < ids.size(); ++at) symbols_.push_back({ids[at], at - 1, at + 1});
  }

  // find(left, right) gives the Merge of the symbols at two positions.
  template <typename Find>
  void MergeAll(const Find& find) {
    const auto offer = [&](uint32_t left) {
      if (left >= symbols_.size() || symbols_[left].end == symbols_.size()) return;
      const uint32_t right = symbols_[left].end;
      if (const Merge merge = find(left, right); merge.id != kNoToken) {
        heap_.push_back({merge, left, right, symbols_[right].end});
        std::push_heap(heap_.begin(), heap_.end());
      }
    };
    for (uint32_t left = 0; left < symbols_.size(); ++left) offer(left);
    while (!heap_.empty()) {
      std::pop_heap(heap_.begin(), heap_.end());
      const Candidate best = heap_.back();
      heap_.pop_back();
      if (symbols_[best.left].end != best.right || symbols_[best.right].end != best.end) continue;
      symbols_[best.left].id = best.merge.id;
      symbols_[best.left].end = best.end;
      symbols_[best.right].end = 0;  // No candidate fits it any more.
      if (best.end < symbols_.size()) symbols_[best.end].previous = best.left;
      offer(symbols_[best.left].previous);
      offer(best.left);
    }
  }

  const Symbol& operator[](size_t at) const { return symbols_[at]; }
  size_t size() const { return symbols_.size(); }

 private:
  struct Candidate {
    Merge merge;
    uint32_t left;
    uint32_t right;
    uint32_t end;

    bool operator<(const Candidate& other) const {
      return merge.rank != other.merge.rank ? merge.rank > other.merge.rank : left > other.left;
    }
  };

  std::vector<Symbol> symbols_;
  std::vector<Candidate> heap_;
};

void AppendFallback(const Fallback& fallback, std::string_view character, bool& was_unknown,
                    std::vector<int32_t>& ids) {
  const bool is_unknown = !fallback.AppendBytes(character, ids);
  if (is_unknown && fallback.unknown != kNoToken && !(fallback.fuses_unknown && was_unknown)) {
    ids.push_back(fallback.unknown);
  }
  was_unknown = is_unknown;
}

class ListedBpe : public Model {
 public:
  ListedBpe(const Vocabulary& vocabulary, const MergeList& merges, const Fallback& fallback,
            bool prefers_whole)
      : fallback_(fallback), prefers_whole_(prefers_whole) {
    constexpr size_t kMaxMerges = 1 << 23;  // A float counts exactly up to twice that.
    Require(merges.size() <= kMaxMerges, "there are more than ", kMaxMerges, " merges");
    slots_.resize(std::bit_ceil((2 * merges.size()) + 1));
    std::string text;
    for (size_t rank = 0; rank < merges.size(); ++rank) {
      const auto id_of = [&](std::string_view token) {
        const int32_t id = vocabulary.Find(token);
        Require(id != kNoToken, "merge ", rank, ": the vocabulary lacks '", token, "'");
        return id;
      };
      const auto [left, right] = merges[rank];
      const uint64_t key = KeyOf(id_of(left), id_of(right));
      text.assign(left).append(right);
      slots_[SlotOf(key)] = {key, {static_cast<float>(rank), id_of(text)}};
    }
    for (char32_t code = 0; code < letters_.size(); ++code) {
      text.clear();
      AppendCharacter(text, code);
      letters_[code] = vocabulary.Find(text);
    }
  }

  WordEncoder NewEncoder(Lookup lookup) const override {
    return [this, lookup, merger = Merger(), start = std::vector<int32_t>()](
               std::string_view word, std::vector<int32_t>& ids) mutable {
      if (const int32_t whole = prefers_whole_ ? lookup.Find(word) : kNoToken; whole != kNoToken) {
        ids.push_back(whole);
        return;
      }
      TakeApart(word, lookup, start);
      merger.Start(start);
      merger.MergeAll([&](uint32_t left, uint32_t right) {
        const Merge merge = slots_[SlotOf(KeyOf(merger[left].id, merger[right].id))].merge;
        return lookup.Allows(merge.id) ? merge : Merge{};
      });
      for (size_t at = 0; at < merger.size(); at = merger[at].end) ids.push_back(merger[at].id);
    };
  }

 private:
  struct Slot {
    uint64_t key = 0;
    Merge merge;
  };

  static uint64_t KeyOf(int32_t left, int32_t right) {
    return static_cast<uint64_t>(left) << 32 | static_cast<uint64_t>(right);
  }

  size_t SlotOf(uint64_t key) const {
    for (size_t at = (key * 0x9E3779B97F4A7C15) >> 39;; ++at) {
      at &= slots_.size() - 1;
      if (slots_[at].merge.id == kNoToken || slots_[at].key == key) return at;
    }
  }

  void TakeApart(std::string_view word, Lookup lookup, std::vector<int32_t>& ids) const {
    ids.clear();
    bool was_unknown = false;
    ForEachCharacter(word, [&](char32_t code, Span span) {
      const int32_t id = code < letters_.size() ? letters_[code] : lookup.Find(Cut(word, span));
      if (lookup.Allows(id)) {
        ids.push_back(id);
        was_unknown = false;
      } else {
        AppendFallback(fallback_, Cut(word, span), was_unknown, ids);
      }
    });
  }

  Fallback fallback_;
  bool prefers_whole_;
  std::vector<Slot> slots_;               // Open addressing, at most half full.
  std::array<int32_t, 0x180> letters_{};  // Enough for the byte alphabet.
};

class ScoredBpe : public Model {
 public:
  ScoredBpe(std::vector<double> scores, const Fallback& fallback)
      : scores_(std::move(scores)), fallback_(fallback) {}

  WordEncoder NewEncoder(Lookup lookup) const override {
    return [this, lookup](std::string_view word, std::vector<int32_t>& ids) {
      Encode(word, lookup, ids);
    };
  }

 private:
  void Encode(std::string_view word, Lookup lookup, std::vector<int32_t>& ids) const {
    std::vector<int32_t> letters;
    std::vector<size_t> offsets = {0};
    ForEachCharacter(word, [&](char32_t, Span span) {
      letters.push_back(lookup.Find(Cut(word, span)));
      offsets.push_back(span.end);
    });
    Merger merger;
    merger.Start(letters);
    const auto text_of = [&](size_t first, size_t last) {
      return Cut(word, {offsets[first], offsets[merger[last].end]});
    };
    merger.MergeAll([&](uint32_t left, uint32_t right) {
      const int32_t id = lookup.Find(text_of(left, right));
      if (id == kNoToken) return Merge{};
      return Merge{static_cast<float>(-scores_[static_cast<size_t>(id)]), id};
    });

    bool was_unknown = false;
    for (size_t at = 0; at < merger.size(); at = merger[at].end) {
      if (merger[at].id != kNoToken) {
        ids.push_back(merger[at].id);
        was_unknown = false;
      } else {
        AppendFallback(fallback_, text_of(at, at), was_unknown, ids);
      }
    }
  }

  std::vector<double> scores_;
  Fallback fallback_;
};

}  // namespace

MergeList::value_type SplitMerge(std::string_view merge) {
  const size_t space = merge.find(' ', 1);
  Require(space != std::string_view::npos, "the merge '", merge, "' is not two tokens");
  return {merge.substr(0, space), merge.substr(space + 1)};
}

std::unique_ptr<Model> MakeBpe(const Vocabulary& vocabulary, const MergeList& merges,
                               const Fallback& fallback, bool prefers_whole) {
  return std::make_unique<ListedBpe>(vocabulary, merges, fallback, prefers_whole);
}

std::unique_ptr<Model> MakeScoredBpe(std::vector<double> scores, const Fallback& fallback) {
  return std::make_unique<ScoredBpe>(std::move(scores), fallback);
}

}  // namespace gs::tokenizer
