// The tokens of one step of paged attention, and where their keys and values lie.
#pragma once

#include <span>

#include "attention/core.hpp"

namespace gs::cpu {

// A page holds each head's tiles together, and a tile its keys and then its values.
struct PageLayout {
  Storage storage;
  size_t tokens;
  size_t kv_heads;
  size_t key_bytes;
  size_t value_bytes;

  size_t tile_bytes() const { return kTileKeys * (key_bytes + value_bytes); }
  size_t head_bytes() const { return tokens / kTileKeys * tile_bytes(); }
};

// Neighbouring tokens of the step that follow each other in one sequence.
struct TokenRun {
  size_t first_token;
  size_t tokens;
  size_t sequence;
  size_t first_position;
};

class PagedStep {
 public:
  // Checks every index that the step will follow, so that a refused one changes no page. Both
  // arrays have room for one element a token.
  PagedStep(const Launch& launch, const PageLayout& layout, const AttentionRule& rule,
            std::span<TokenRun> runs, std::span<size_t> slots);

  // Padding is in none of them.
  std::span<const TokenRun> runs() const { return runs_; }

  Interval Reach(size_t position) const { return rule_.Reach({position, position + 1}, 0); }

  // Of a position that one of the sequence's tokens reaches.
  std::byte* TileAt(size_t sequence, size_t head, size_t position) const {
    const auto page = static_cast<size_t>(PageAt(sequence, position / layout_.tokens));
    return Data<std::byte>(pages_) + (page * layout_.kv_heads + head) * layout_.head_bytes() +
           position % layout_.tokens / kTileKeys * layout_.tile_bytes();
  }

 private:
  static int64_t IndexAt(const gs_tensor& tensor, size_t i) {
    return tensor.type == GS_INT32 ? Data<const int32_t>(tensor)[i]
                                   : Data<const int64_t>(tensor)[i];
  }
  int64_t PageAt(size_t sequence, size_t entry) const {
    return IndexAt(tables_, sequence * table_width_ + entry);
  }

  std::span<const TokenRun> FindRuns(const Launch& launch, std::span<TokenRun> room) const;
  void CheckPages(const TokenRun& run) const;
  void CheckSlotsDiffer(std::span<size_t> slots) const;

  const PageLayout& layout_;
  const AttentionRule& rule_;
  const gs_tensor& pages_;
  const gs_tensor& tables_;
  size_t table_width_;
  std::span<const TokenRun> runs_;
};

}  // namespace gs::cpu
