// The words that describe one wait for a signal, in the format of PyPTO's AICPU tasks.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

namespace gs::distributed {

// A position in a list that PyPTO keeps extending, so the decoder accepts any.
inline constexpr int32_t kDefaultWaitOpcode = 271;

// One number for each axis of the signal tensor, or for each of its tiled axes.
class Axes {
 public:
  static constexpr size_t kCapacity = 5;

  Axes() = default;
  explicit Axes(std::span<const int32_t> values) {
    for (const int32_t value : values) push_back(value);
  }

  void push_back(int32_t value) {
    values_.at(size_) = value;
    ++size_;
  }
  size_t size() const { return size_; }
  int32_t operator[](size_t axis) const { return values_[axis]; }
  const int32_t* begin() const { return values_.data(); }
  const int32_t* end() const { return values_.data() + size_; }
  bool operator==(const Axes&) const = default;

 private:
  std::array<int32_t, kCapacity> values_{};
  size_t size_ = 0;
};

struct Operand {
  int32_t dims = 0;
  int32_t coa = -1;  // Where its block starts in the task's attributes.

  bool operator==(const Operand&) const = default;
};

// What the author of a code chooses.
struct Wait {
  Operand out;
  Operand pred;
  int32_t signal_coa = 0;
  Axes raw_shape;  // The lanes, then the data's axes.
  Axes shape;
  Axes view_shape;  // Like tile_shape, it covers the last axes of raw_shape.
  Axes tile_shape;
  int32_t expected_sum = 0;
  int32_t stride = 8;  // In words.
  bool reset = false;
  bool short_form = false;  // As in PyPTO's unit test: the last length is one less; no padding.

  bool operator==(const Wait&) const = default;
};

// What follows from a wait's shapes. The first tiled axis varies fastest.
struct Tiling {
  Axes view_tile_strides;
  Axes view_index_strides;
  int32_t view_tile_num = 1;
  int32_t total_tile_num = 1;
};

// Each field's first word.
struct CodeLayout {
  static constexpr size_t kOutLength = 1;
  static constexpr size_t kOut = 2;
  static constexpr size_t kInLength = 4;
  static constexpr size_t kPred = 5;
  static constexpr size_t kDims = 7;
  static constexpr size_t kSignalCoa = 8;
  static constexpr size_t kShapesLength = 9;
  static constexpr size_t kRawShape = 10;

  size_t shape() const { return kRawShape + dims; }
  size_t attributes_length() const { return shape() + dims; }
  size_t expected_sum() const { return attributes_length() + 1; }
  size_t stride() const { return expected_sum() + 1; }
  size_t reset() const { return stride() + 1; }
  size_t tiled_axes() const { return reset() + 1; }
  size_t tile_shape() const { return tiled_axes() + 1; }
  size_t view_shape() const { return tile_shape() + tiled; }
  size_t view_tile_strides() const { return view_shape() + tiled; }
  size_t view_index_strides() const { return view_tile_strides() + tiled; }
  size_t view_tile_num() const { return view_index_strides() + tiled; }
  size_t total_tile_num() const { return view_tile_num() + 1; }
  size_t padding() const { return total_tile_num() + 1; }
  size_t attribute_count() const { return padding() - expected_sum(); }

  size_t dims = 0;
  size_t tiled = 0;
};

inline CodeLayout LayoutOf(const Wait& wait) {
  return {.dims = wait.raw_shape.size(), .tiled = wait.tile_shape.size()};
}

struct TaskCode {
  int32_t opcode = kDefaultWaitOpcode;
  Wait wait;
  Tiling tiling;
};

// Throws a Fault for a code that is unsound. Ignores the padding and any words after it, and does
// not allocate.
TaskCode DecodeTask(std::span<const int32_t> words);

// Throws a Fault in place of making a code that DecodeTask would refuse.
std::vector<int32_t> EncodeTask(const Wait& wait, int32_t opcode = kDefaultWaitOpcode);

// Whether the words open with the section lengths of a code, be the rest sound or not.
bool OpensLikeTask(std::span<const int32_t> words);

}  // namespace gs::distributed
