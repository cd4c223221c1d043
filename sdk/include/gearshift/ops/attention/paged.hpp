// gearshift.PagedAttention: causal attention for a flat list of tokens from many sequences, whose
// keys and values it keeps in pages.
//
// Each token's key and value are stored first, in place position % page_tokens of the page
// page_tables[sequence, position / page_tokens]. Its query then sees the positions up to its own
// through the same table. So sequences can share full pages, even in the step that fills them.
//
// A kernel gives a token the same bits whatever else is in the step, and however the tokens before
// it were cut into steps.
#pragma once

#include "gearshift/ops/attention/heads.hpp"
#include "gearshift/ops/state.hpp"

namespace gs::ops {

struct PagedAttention {
  enum Input : size_t {
    kQ,          // [..., heads * key size]. All axes but the last count the tokens.
    kK,          // [..., kv_heads * key size]
    kV,          // [..., kv_heads * value size]
    kPages,      // State of uint8 [pages, PageBytes]. The order within a page is the backend's own.
    kPositions,  // One for each token.
    kSequences,  // For each token, its row of the page tables, or kPadding.
    kPageTables,  // [sequences, pages of each]. Only the entries that a token sees are read.
    kSinks        // Optional, [heads]: one more score in each softmax, which has no value.
  };

  // A block of int8 is 32 elements of a key or a value, and their float32 scale.
  enum class PageType : uint8_t { kFloat32, kFloat16, kInt8 };

  static constexpr int64_t kPadding = -1;  // Such a token stores nothing, and gives zeros.
  static constexpr int64_t kPageTokensUnit = 16;
  static constexpr int64_t kMaxPageTokens = int64_t{1} << 16;
  static constexpr int64_t kMaxHeadSize = int64_t{1} << 16;

  explicit PagedAttention(Attributes given)
      : heads(HeadCount(given, "heads", true)),
        kv_heads(HeadCount(given, "kv_heads", true)),
        page_tokens(given.Int("page_tokens", kPageTokensUnit)),
        window(given.Int("window", 0)),
        scale(given.Float("scale", 0)),
        softcap(Softcap(given)),
        page_type(given.Choice<PageType>("page_type", {"float32", "float16", "int8"})) {}

  // Of one key, or of one value.
  static constexpr int64_t StoredBytes(PageType type, int64_t size) {
    if (type == PageType::kInt8) return (size + 31) / 32 * 36;
    return size * (type == PageType::kFloat16 ? 2 : 4);
  }

  int64_t PageBytes(int64_t key_size, int64_t value_size) const {
    return page_tokens * kv_heads *
           (StoredBytes(page_type, key_size) + StoredBytes(page_type, value_size));
  }

  void Check(Node node) const {
    RequireArity(node, kSinks, 1);
    Require(heads % kv_heads == 0, heads, " query heads cannot share ", kv_heads, " key heads");
    Require(page_tokens > 0 && page_tokens % kPageTokensUnit == 0 && page_tokens <= kMaxPageTokens,
            "page_tokens is ", page_tokens, ", not a multiple of ", kPageTokensUnit, " up to ",
            kMaxPageTokens);
    Require(window >= 0, "window is ", window, ", but must be 0 for none, or above");
    Require(std::isfinite(scale), "scale must be finite");
  }

  void Infer(Node node) const {
    const gs_tensor& query = TypedInput(node, kQ, kFloats);
    Require(query.shape.rank >= 2, "the query has shape ", query.shape,
            ", but needs an axis of tokens");
    const auto of_width = [&](int64_t width) {
      return WithSize(query.shape, query.shape.rank - 1, width);
    };
    const gs_shape& value = InputLike(node, kV, query).shape;
    RequireShape("the value", value, of_width(GS_UNKNOWN_SIZE));
    const int64_t key_size = HeadSize("the query", query.shape, heads);
    const int64_t value_size = HeadSize("the value", value, kv_heads);
    const bool is_known = key_size > 0 && value_size > 0;
    RequireShape("the key", InputLike(node, kK, query).shape,
                 of_width(is_known ? kv_heads * key_size : GS_UNKNOWN_SIZE));

    const gs_tensor& pages = StateInput(node, kPages, "the pages");
    Require(pages.type == GS_UINT8, "the pages are ", TypeName(pages.type), ", but must be uint8");
    RequireShape(
        "the state of the pages", pages.shape,
        MakeShape({GS_UNKNOWN_SIZE, is_known ? PageBytes(key_size, value_size) : GS_UNKNOWN_SIZE}));

    const int64_t tokens = SizeProduct(of_width(1)).size();
    RequireOneForEachToken(node, kPositions, "positions", tokens);
    RequireOneForEachToken(node, kSequences, "sequences", tokens);
    RequireShape("page_tables", TypedInput(node, kPageTables, kIndexTypes).shape, UnknownShape(2));
    if (node.HasInput(kSinks)) {
      RequireShape("sinks", InputLike(node, kSinks, query).shape, MakeShape({heads}));
    }
    node.SetOutput(0, query.type, of_width(is_known ? heads * value_size : GS_UNKNOWN_SIZE));
  }

  int64_t heads;
  int64_t kv_heads;
  int64_t page_tokens;
  int64_t window;  // How many positions a token sees, with its own. 0: all.
  float scale;     // 0: 1 / sqrt(key size).
  float softcap;
  PageType page_type;

 private:
  static int64_t HeadSize(const char* name, const gs_shape& shape, int64_t count) {
    const int64_t width = SizeFromEnd(shape, 1);
    if (width < 0) return GS_UNKNOWN_SIZE;
    Require(width > 0 && width % count == 0 && width / count <= kMaxHeadSize, name, " has shape ",
            shape, ", which does not divide into ", count, " heads of 1 to ", kMaxHeadSize,
            " elements");
    return width / count;
  }

  static void RequireOneForEachToken(Node node, size_t input, const char* name, int64_t tokens) {
    const gs_shape& shape = TypedInput(node, input, kIndexTypes).shape;
    Require(MayBeEqual(SizeProduct(shape).size(), tokens), name, " has shape ", shape,
            ", but there are ", tokens, " tokens");
  }
};

}  // namespace gs::ops
