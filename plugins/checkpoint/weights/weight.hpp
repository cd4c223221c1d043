// A weight is a recipe: it knows its format and shape at once, and makes its bytes when asked.
// So describing a model reads no weights, and loading it never holds them twice.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "gearshift/ops/quantisation/block_format.hpp"

namespace gs::checkpoint {

// In weights, outermost first: [depth], [rows, depth] or [experts, rows, depth].
using Shape = std::vector<int64_t>;

std::string ShapeText(const Shape& shape);

// The product of the sizes. It fails unless they are at least 0, and the product is sane.
size_t CountElements(const Shape& shape);

// Thread-safe. A row is a run along the last axis, and rows are counted through all the others.
class Recipe {
 public:
  Recipe(const BlockFormat& format, Shape shape, std::string identity);
  virtual ~Recipe() = default;

  const BlockFormat& format() const { return format_; }
  const Shape& shape() const { return shape_; }
  // Two weights of one checkpoint that have the same identity have the same bytes.
  const std::string& identity() const { return identity_; }

  size_t depth() const { return shape_.back(); }
  size_t row_count() const { return row_count_; }
  size_t row_bytes() const { return format_.BytesOf(depth()); }
  size_t bytes() const { return row_count_ * row_bytes(); }

  // Any range of its bytes.
  void Read(size_t offset, std::span<std::byte> out) const;
  virtual void ReadRows(size_t first, size_t count, std::byte* out) const = 0;

  // Made-up weights stay made up under every recipe, which then costs nothing.
  virtual bool is_random() const { return false; }

 private:
  BlockFormat format_;
  Shape shape_;
  std::string identity_;
  size_t row_count_ = 1;
};

// A recipe that needs room for what it converts, and so works on a few rows at a time.
class PiecewiseRecipe : public Recipe {
 public:
  using Recipe::Recipe;
  void ReadRows(size_t first, size_t count, std::byte* out) const final;

 private:
  virtual void ReadPiece(size_t first, size_t count, std::byte* out) const = 0;
};

std::unique_ptr<float[]> ReadFloats(const Recipe& weight, size_t first_row, size_t count);

using Weight = std::shared_ptr<const Recipe>;

// The next three work on the last axis but one, so on each expert alike. Of a vector they take
// elements. For the biases of experts, go through Reshaped to [experts, rows, 1].

Weight RowRange(const Weight& weight, int64_t first, int64_t count);

// Row i of the result is row order[i].
Weight PickedRows(const Weight& weight, std::vector<int64_t> order);

// Rows 0, 2, 4... and then 1, 3, 5..., within each run of `group` rows; 0 stands for all of them.
// It parts a gate from its other half, and with a head's size undoes GGUF's order of Q and K.
Weight Deinterleaved(const Weight& weight, int64_t group = 0);

// Joins along that same axis. Parts whose formats differ are widened to float32, so ask
// HaveOneFormat first where several products would do.
Weight Concatenated(const std::vector<Weight>& parts);
bool HaveOneFormat(const std::vector<Weight>& parts);

// Adds a first axis. Formats that differ are widened likewise.
Weight Stacked(const std::vector<Weight>& experts);

// The same bytes. A quantised weight must keep its depth.
Weight Reshaped(const Weight& weight, Shape shape);

// Swaps the last two axes. A quantised weight comes out as float32.
Weight Transposed(const Weight& weight);
// Frees what reading such weights has left in memory.
void DropKeptMatrices();

// scale * weight + offset, as float32.
Weight AsFloat32(const Weight& weight, float scale = 1, float offset = 0);

// Values that an architecture has worked out.
Weight FromValues(std::vector<float> values, Shape shape);

// Reads it now. For the few small tensors that shape the graph.
std::vector<float> ValuesOf(const Weight& weight);

}  // namespace gs::checkpoint
