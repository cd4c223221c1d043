// The recipes that touch each element.
#include "weights/conversions.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <map>
#include <mutex>
#include <thread>

#include "gearshift/cpp/numbers.hpp"
#include "gearshift/ops/quantisation/stored_blocks.hpp"
#include "weights/random.hpp"

namespace gs::checkpoint {
namespace {

constexpr BlockFormat kFloat32 = FormatOf(BlockType::kF32);

class Widened final : public PiecewiseRecipe {
 public:
  Widened(Weight source, float scale, float offset)
      : PiecewiseRecipe(kFloat32, source->shape(),
                        StrCat("f32(", source->identity(), ')', NumberToText(scale), '+',
                               NumberToText(offset))),
        source_(std::move(source)),
        scale_(scale),
        offset_(offset) {}

 private:
  void ReadPiece(size_t first, size_t count, std::byte* out) const override {
    const auto values = ReadFloats(*source_, first, count);
    if (scale_ != 1 || offset_ != 0) {
      for (float& value : std::span(values.get(), count * depth()))
        value = value * scale_ + offset_;
    }
    std::memcpy(out, values.get(), count * row_bytes());
  }

  Weight source_;
  float scale_;
  float offset_;
};

class Listed final : public Recipe {
 public:
  Listed(std::vector<float> values, Shape shape)
      : Recipe(kFloat32, std::move(shape), IdentityOf(values)), values_(std::move(values)) {
    Require(values_.size() == row_count() * depth(), values_.size(), " values do not fill ",
            ShapeText(this->shape()));
  }

  void ReadRows(size_t first, size_t count, std::byte* out) const override {
    std::memcpy(out, &values_[first * depth()], count * row_bytes());
  }

 private:
  static std::string IdentityOf(std::span<const float> values) {
    const std::string_view bytes(reinterpret_cast<const char*>(values.data()), values.size_bytes());
    return StrCat("values ", values.size(), ' ', std::hash<std::string_view>()(bytes));
  }

  std::vector<float> values_;
};

// Each row of a transposed matrix needs all of its source, so each thread's last source is kept.
using MatrixBytes = std::shared_ptr<const std::vector<std::byte>>;
struct KeptMatrix {
  const Recipe* owner = nullptr;
  size_t index = 0;
  MatrixBytes bytes;
};
std::mutex kept_mutex;
std::map<std::thread::id, KeptMatrix> kept_matrices;

class Swapped final : public Recipe {
 public:
  Swapped(Weight source, Shape shape, std::string identity)
      : Recipe(source->format(), std::move(shape), std::move(identity)),
        source_(std::move(source)) {}

  ~Swapped() override { DropKeptMatrices(); }

  void ReadRows(size_t first, size_t count, std::byte* out) const override {
    const size_t rows = source_->depth();
    while (count > 0) {
      const auto matrix = SourceMatrix(first / rows);
      const size_t taken = std::min(count, rows - first % rows);
      const auto copy = format().bytes == 2 ? &Swapped::CopyColumns<2> : &Swapped::CopyColumns<4>;
      (this->*copy)(matrix->data(), first % rows, taken, out);
      first += taken;
      count -= taken;
      out += taken * row_bytes();
    }
  }

 private:
  MatrixBytes SourceMatrix(size_t index) const {
    const auto keep = [&](const MatrixBytes& bytes) {
      return (kept_matrices[std::this_thread::get_id()] = {this, index, bytes}).bytes;
    };
    std::unique_lock lock(kept_mutex);
    for (const auto& [thread, kept] : kept_matrices) {
      if (kept.owner == this && kept.index == index) return keep(kept.bytes);
    }
    kept_matrices.erase(std::this_thread::get_id());
    lock.unlock();
    const auto bytes = std::make_shared<std::vector<std::byte>>(depth() * source_->row_bytes());
    source_->ReadRows(index * depth(), depth(), bytes->data());
    lock.lock();
    return keep(bytes);
  }

  template <size_t kBytes>
  void CopyColumns(const std::byte* matrix, size_t first, size_t count, std::byte* out) const {
    constexpr size_t kTogether = 64 / kBytes;  // Those of one cache line.
    const size_t height = depth();
    const size_t width = source_->depth();
    for (size_t start = 0; start < count; start += kTogether) {
      for (size_t y = 0; y < height; ++y) {
        for (size_t x = start; x < std::min(count, start + kTogether); ++x) {
          std::memcpy(out + (x * height + y) * kBytes, matrix + (y * width + first + x) * kBytes,
                      kBytes);
        }
      }
    }
  }

  Weight source_;
};

class Mxfp4Blocks final : public PiecewiseRecipe {
 public:
  Mxfp4Blocks(Shape shape, std::string identity, ByteReader nibbles, ByteReader exponents)
      : PiecewiseRecipe(FormatOf(BlockType::kMxfp4), std::move(shape), std::move(identity)),
        nibbles_(std::move(nibbles)),
        exponents_(std::move(exponents)) {}

 private:
  static constexpr size_t kPairs = 16;

  // Here a byte holds neighbours, and in our blocks the weights i and i + 16.
  void ReadPiece(size_t first, size_t count, std::byte* out) const override {
    const size_t in_row = depth() / format().weights;
    std::vector<std::byte> exponents(count * in_row);
    std::vector<std::byte> pairs(exponents.size() * kPairs);
    exponents_(first * in_row, exponents);
    nibbles_(first * in_row * kPairs, pairs);
    for (size_t block = 0; block < exponents.size(); ++block) {
      *out++ = exponents[block];
      for (size_t i = 0; i < kPairs / 2; ++i) {
        const std::byte low = pairs[block * kPairs + i];
        const std::byte high = pairs[block * kPairs + kPairs / 2 + i];
        *out++ = (low & std::byte{0x0F}) | high << 4;
        *out++ = low >> 4 | (high & std::byte{0xF0});
      }
    }
  }

  ByteReader nibbles_;
  ByteReader exponents_;
};

float FromE4m3(uint8_t code) {
  const int exponent = code >> 3 & 15;
  const int fraction = code & 7;
  if ((code & 0x7F) == 0x7F) return NAN;
  const float magnitude = exponent == 0
                              ? std::ldexp(static_cast<float>(fraction), -9)
                              : std::ldexp(static_cast<float>(8 + fraction), exponent - 10);
  return code < 0x80 ? magnitude : -magnitude;
}

class ScaledFp8 final : public PiecewiseRecipe {
 public:
  ScaledFp8(Shape shape, std::string identity, ByteReader codes, Weight scales, const Shape& tile)
      : PiecewiseRecipe(kFloat32, std::move(shape), std::move(identity)),
        codes_(std::move(codes)),
        scales_(std::move(scales)),
        tile_rows_(tile[0]),
        tile_depth_(tile[1]) {
    for (size_t code = 0; code < 256; ++code) values_[code] = FromE4m3(static_cast<uint8_t>(code));
  }

 private:
  size_t ScaleRow(size_t row) const {
    const size_t rows = shape().end()[-2];
    return row / rows * scales_->shape().end()[-2] + row % rows / tile_rows_;
  }

  void ReadPiece(size_t first, size_t count, std::byte* out) const override {
    std::vector<std::byte> codes(count * depth());
    codes_(first * depth(), codes);
    const auto scales =
        ReadFloats(*scales_, ScaleRow(first), ScaleRow(first + count - 1) + 1 - ScaleRow(first));
    for (size_t row = 0; row < count; ++row) {
      const float* scale = &scales[(ScaleRow(first + row) - ScaleRow(first)) * scales_->depth()];
      for (size_t start = 0; start < depth(); start += tile_depth_, ++scale) {
        for (size_t i = start; i < std::min(start + tile_depth_, depth()); ++i) {
          const float value = values_[static_cast<uint8_t>(codes[row * depth() + i])] * *scale;
          std::memcpy(out + (row * depth() + i) * sizeof value, &value, sizeof value);
        }
      }
    }
  }

  ByteReader codes_;
  Weight scales_;
  size_t tile_rows_;
  size_t tile_depth_;
  std::array<float, 256> values_{};
};

}  // namespace

void PiecewiseRecipe::ReadRows(size_t first, size_t count, std::byte* out) const {
  constexpr size_t kPieceWeights = size_t{128} << 10;
  const size_t rows = std::max<size_t>(kPieceWeights / depth(), 1);
  for (size_t done = 0; done < count; done += rows) {
    ReadPiece(first + done, std::min(rows, count - done), out + done * row_bytes());
  }
}

std::unique_ptr<float[]> ReadFloats(const Recipe& weight, size_t first_row, size_t count) {
  const auto stored = std::make_unique_for_overwrite<std::byte[]>(count * weight.row_bytes());
  weight.ReadRows(first_row, count, stored.get());
  auto values = std::make_unique_for_overwrite<float[]>(count * weight.depth());
  WidenBlocks(weight.format(), stored.get(), {values.get(), count * weight.depth()});
  return values;
}

Weight Transposed(const Weight& weight) {
  Shape shape = weight->shape();
  Require(shape.size() > 1, "a vector cannot be transposed");
  std::swap(shape.end()[-1], shape.end()[-2]);
  std::string identity = StrCat("transposed(", weight->identity(), ')', ShapeText(shape));
  if (weight->is_random() && shape.back() % weight->format().weights == 0) {
    return RandomWeight(weight->format(), std::move(shape), identity);
  }
  return std::make_shared<Swapped>(weight->format().is_quantised() ? AsFloat32(weight) : weight,
                                   std::move(shape), std::move(identity));
}

void DropKeptMatrices() {
  const std::lock_guard lock(kept_mutex);
  kept_matrices.clear();
}

Weight AsFloat32(const Weight& weight, float scale, float offset) {
  if (weight->format().type == BlockType::kF32 && scale == 1 && offset == 0) return weight;
  return std::make_shared<Widened>(weight, scale, offset);
}

Weight FromValues(std::vector<float> values, Shape shape) {
  return std::make_shared<Listed>(std::move(values), std::move(shape));
}

std::vector<float> ValuesOf(const Weight& weight) {
  const auto values = ReadFloats(*weight, 0, weight->row_count());
  return {values.get(), values.get() + weight->row_count() * weight->depth()};
}

Weight FromMxfp4(Shape shape, std::string identity, ByteReader nibbles, ByteReader exponents) {
  return std::make_shared<Mxfp4Blocks>(std::move(shape), std::move(identity), std::move(nibbles),
                                       std::move(exponents));
}

Weight FromFp8(Shape shape, std::string identity, ByteReader codes, Weight scales,
               const Shape& tile) {
  return std::make_shared<ScaledFp8>(std::move(shape), std::move(identity), std::move(codes),
                                     std::move(scales), tile);
}

}  // namespace gs::checkpoint
