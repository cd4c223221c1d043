// The words that describe one wait for a signal, in the format of PyPTO's AICPU tasks.
#include "aicpu/task_code.hpp"

#include <limits>

#include "aicpu/fault.hpp"

namespace gs::distributed {
namespace {

constexpr int32_t kOutWords = 2;
constexpr int32_t kInWords = 4;
constexpr int64_t kMinDims = 3;
constexpr int64_t kMinTiledAxes = 2;
constexpr int64_t kMaxWord = std::numeric_limits<int32_t>::max();

void CheckWord(FaultKind kind, size_t word, const char* name, int64_t value, int64_t low,
               int64_t high) {
  if (value >= low && value <= high) return;
  Refuse(kind, "word ", word, ": ", name, " is ", value,
         low == high ? StrCat(", must be ", low) : StrCat(", allowed ", low, "..", high));
}

void CheckDims(int64_t dims) {
  CheckWord(FaultKind::kBadRank, CodeLayout::kDims, "the number of dimensions", dims, kMinDims,
            Axes::kCapacity);
}

void CheckTiledAxes(const CodeLayout& at, int64_t tiled) {
  Ensure(tiled >= kMinTiledAxes && std::cmp_less(tiled, at.dims), FaultKind::kBadTileRank, "word ",
         at.tiled_axes(), ": ", tiled, " tiled axes, allowed ", kMinTiledAxes, "..", at.dims - 1);
}

void CheckExtents(size_t first_word, const char* name, const Axes& extents) {
  for (size_t i = 0; i < extents.size(); ++i) {
    Ensure(extents[i] >= 1, FaultKind::kBadExtent, "word ", first_word + i, ": ", name, '[', i,
           "] is ", extents[i], ", must be at least 1");
  }
}

// Checks the stride and the shapes on the way. Too many tiles are a fault of the given kind.
Tiling TilingOf(const Wait& wait, FaultKind too_many_tiles) {
  const CodeLayout at = LayoutOf(wait);
  Ensure(wait.stride >= 1, FaultKind::kBadAttributes, "word ", at.stride(), ": stride is ",
         wait.stride, ", must be at least 1");
  CheckExtents(CodeLayout::kRawShape, "raw_shape", wait.raw_shape);
  CheckExtents(at.tile_shape(), "tile_shape", wait.tile_shape);
  CheckExtents(at.view_shape(), "view_shape", wait.view_shape);

  Tiling tiling;
  int32_t views = 1;
  for (size_t i = 0; i < at.tiled; ++i) {
    const int32_t raw = wait.raw_shape[at.dims - at.tiled + i];
    const int32_t view = wait.view_shape[i];
    Ensure(raw % view == 0, FaultKind::kInconsistentTiling, "word ", at.view_shape() + i,
           ": view_shape[", i, "] is ", view, ", must divide the tensor's extent ", raw);
    const int32_t tiles_along = (view - 1) / wait.tile_shape[i] + 1;
    const int32_t views_along = raw / view;
    // These two multiply to raw at most, and the other counts stay within the total.
    const int64_t total = int64_t{tiling.total_tile_num} * tiles_along * views_along;
    Ensure(total <= kMaxWord, too_many_tiles, "word ", at.total_tile_num(),
           ": the shapes give at least ", total, " tiles, allowed 1..", kMaxWord);

    tiling.view_tile_strides.push_back(tiling.view_tile_num);
    tiling.view_index_strides.push_back(views);
    tiling.view_tile_num *= tiles_along;
    views *= views_along;
    tiling.total_tile_num = static_cast<int32_t>(total);
  }
  return tiling;
}

void CheckStoredTiling(std::span<const int32_t> words, const CodeLayout& at, const Tiling& tiling) {
  const auto check = [words](size_t word, const char* name, int32_t expected) {
    Ensure(words[word] == expected, FaultKind::kInconsistentTiling, "word ", word, ": ", name,
           " is ", words[word], ", the shapes give ", expected);
  };
  for (size_t i = 0; i < at.tiled; ++i) {
    check(at.view_tile_strides() + i, "view_tile_strides", tiling.view_tile_strides[i]);
  }
  for (size_t i = 0; i < at.tiled; ++i) {
    check(at.view_index_strides() + i, "view_index_strides", tiling.view_index_strides[i]);
  }
  check(at.view_tile_num(), "view_tile_num", tiling.view_tile_num);
  check(at.total_tile_num(), "total_tile_num", tiling.total_tile_num);
}

// Afterwards, every word before the padding exists.
CodeLayout ReadLayout(std::span<const int32_t> words) {
  const auto need = [words](size_t count, const char* qualifier) {
    Ensure(words.size() >= count, FaultKind::kTruncated, "code has ", words.size(),
           " words, needs ", qualifier, count);
  };
  const auto check_length = [&](FaultKind kind, size_t word, const char* name, int64_t length) {
    need(word + 1, "at least ");
    CheckWord(kind, word, name, words[word], length, length);
  };
  check_length(FaultKind::kBadOperands, CodeLayout::kOutLength, "output section length", kOutWords);
  check_length(FaultKind::kBadOperands, CodeLayout::kInLength, "input section length", kInWords);

  need(CodeLayout::kDims + 1, "at least ");
  const int64_t dims = words[CodeLayout::kDims];
  CheckDims(dims);
  check_length(FaultKind::kBadRank, CodeLayout::kShapesLength, "shape section length", 2 * dims);

  CodeLayout at{.dims = static_cast<size_t>(dims)};
  need(at.attributes_length(), "at least ");
  Ensure(words.size() > at.expected_sum(), FaultKind::kMissingAttributes,
         "code ends after the shapes, with ", words.size(),
         " words; the wait's attributes start at word ", at.expected_sum());
  need(at.tiled_axes() + 1, "at least ");
  CheckTiledAxes(at, words[at.tiled_axes()]);
  at.tiled = static_cast<size_t>(words[at.tiled_axes()]);
  need(at.padding(), "");

  const auto full = static_cast<int64_t>(at.attribute_count());
  CheckWord(FaultKind::kBadAttributes, at.attributes_length(), "attribute section length",
            words[at.attributes_length()], full - 1, full);
  return at;
}

}  // namespace

TaskCode DecodeTask(std::span<const int32_t> words) {
  const CodeLayout at = ReadLayout(words);
  const Wait wait{.out = {words[CodeLayout::kOut], words[CodeLayout::kOut + 1]},
                  .pred = {words[CodeLayout::kPred], words[CodeLayout::kPred + 1]},
                  .signal_coa = words[CodeLayout::kSignalCoa],
                  .raw_shape = Axes(words.subspan(CodeLayout::kRawShape, at.dims)),
                  .shape = Axes(words.subspan(at.shape(), at.dims)),
                  .view_shape = Axes(words.subspan(at.view_shape(), at.tiled)),
                  .tile_shape = Axes(words.subspan(at.tile_shape(), at.tiled)),
                  .expected_sum = words[at.expected_sum()],
                  .stride = words[at.stride()],
                  .reset = words[at.reset()] != 0,
                  .short_form = std::cmp_less(words[at.attributes_length()], at.attribute_count())};
  const Tiling tiling = TilingOf(wait, FaultKind::kInconsistentTiling);
  CheckStoredTiling(words, at, tiling);
  return {words[0], wait, tiling};
}

std::vector<int32_t> EncodeTask(const Wait& wait, int32_t opcode) {
  const CodeLayout at = LayoutOf(wait);
  const auto dims = static_cast<int32_t>(at.dims);
  const auto tiled = static_cast<int32_t>(at.tiled);
  CheckDims(dims);
  Ensure(wait.shape.size() == at.dims, FaultKind::kBadRank, "shape has ", wait.shape.size(),
         " axes, must have the ", dims, " of raw_shape");
  CheckTiledAxes(at, tiled);
  Ensure(wait.view_shape.size() == at.tiled, FaultKind::kBadTileRank, "view_shape has ",
         wait.view_shape.size(), " axes, must have the ", tiled, " of tile_shape");
  const Tiling tiling = TilingOf(wait, FaultKind::kFieldOverflow);

  std::vector<int32_t> words;
  words.reserve(at.padding() + 1);
  const auto put = [&words](std::initializer_list<int32_t> values) {
    for (const int32_t value : values) words.push_back(value);
  };
  const auto put_axes = [&words](std::initializer_list<Axes> lists) {
    for (const Axes& axes : lists) words.insert(words.end(), axes.begin(), axes.end());
  };
  put({opcode, kOutWords, wait.out.dims, wait.out.coa});
  put({kInWords, wait.pred.dims, wait.pred.coa, dims, wait.signal_coa});
  put({2 * dims});
  put_axes({wait.raw_shape, wait.shape});
  put({static_cast<int32_t>(at.attribute_count()) - (wait.short_form ? 1 : 0)});
  put({wait.expected_sum, wait.stride, wait.reset ? 1 : 0, tiled});
  put_axes({wait.tile_shape, wait.view_shape, tiling.view_tile_strides, tiling.view_index_strides});
  put({tiling.view_tile_num, tiling.total_tile_num});
  if (!wait.short_form) put({0});
  return words;
}

bool OpensLikeTask(std::span<const int32_t> words) {
  return words.size() > CodeLayout::kShapesLength && words[CodeLayout::kOutLength] == kOutWords &&
         words[CodeLayout::kInLength] == kInWords &&
         words[CodeLayout::kShapesLength] == int64_t{2} * words[CodeLayout::kDims];
}

}  // namespace gs::distributed
