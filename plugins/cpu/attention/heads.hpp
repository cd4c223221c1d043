// Tensors seen as [batch, head, row, column], through strides, so that none is ever transposed.
#pragma once

#include <array>
#include <cmath>

#include "attention/storage.hpp"
#include "gearshift/cpp/halves.hpp"
#include "gearshift/ops/lists.hpp"
#include "kernels/float_kernel.hpp"

namespace gs::cpu {

// Strides count elements. A stride of zero broadcasts.
template <typename T>
struct Heads {
  T* data = nullptr;
  size_t batch_stride = 0;
  size_t head_stride = 0;
  size_t row_stride = 0;
  size_t column_stride = 1;

  // From [batch, token, width], in which heads of this size lie side by side.
  static Heads OfTokens(T* data, size_t tokens, size_t width, size_t size) {
    return {data, tokens * width, size, width};
  }

  T* Row(size_t batch, size_t head, size_t row) const {
    return data + batch * batch_stride + head * head_stride + row * row_stride;
  }
  MatrixView Matrix(size_t batch, size_t head) const {
    return {Row(batch, head, 0), row_stride, column_stride};
  }
  Heads<const T> ReadOnly() const {
    return {data, batch_stride, head_stride, row_stride, column_stride};
  }
};

using ConstHeads = Heads<const float>;

// Keys or values, which a cache may hold as float16.
struct StoredHeads {
  StoredHeads() = default;
  template <typename T>
    requires std::is_same_v<T, const float> || std::is_same_v<T, const uint16_t>
  StoredHeads(const Heads<T>& heads)
      : storage(sizeof(T) == sizeof(float) ? Storage::kFloat32 : Storage::kFloat16),
        bytes{reinterpret_cast<const std::byte*>(heads.data), heads.batch_stride * sizeof(T),
              heads.head_stride * sizeof(T), heads.row_stride * sizeof(T),
              heads.column_stride * sizeof(T)} {}

  // Only of float32.
  ConstHeads Floats() const {
    return {reinterpret_cast<const float*>(bytes.data), bytes.batch_stride / sizeof(float),
            bytes.head_stride / sizeof(float), bytes.row_stride / sizeof(float),
            bytes.column_stride / sizeof(float)};
  }

  float At(size_t batch, size_t head, size_t row, size_t column) const {
    const std::byte* place = bytes.Row(batch, head, row) + column * bytes.column_stride;
    return storage == Storage::kFloat32 ? *reinterpret_cast<const float*>(place)
                                        : FromFloat16(*reinterpret_cast<const uint16_t*>(place));
  }

  Storage storage = Storage::kFloat32;
  Heads<const std::byte> bytes;  // With float16, the elements of a row lie together.
};

// For each of batch, head, row and column, the axis of a tensor that holds it.
using HeadAxes = std::array<size_t, 4>;
inline constexpr HeadAxes kHeadsFirst = {0, 1, 2, 3};

// From the permutation of a Transpose that would put them in that order.
inline HeadAxes HeadAxesOf(const Permutation& order) {
  HeadAxes axes{};
  for (size_t i = 0; i < axes.size(); ++i) axes[i] = order.Source(i, axes.size());
  return axes;
}

// A shape of fewer than four axes gets leading ones.
inline size_t SizeOnAxis(const gs_shape& shape, size_t axis) {
  return CountFromEnd(shape, kHeadsFirst.size() - axis);
}

// Axes of size 1 broadcast.
template <typename T>
Heads<T> HeadsOf(T* data, const gs_shape& shape, const HeadAxes& axes = kHeadsFirst) {
  HeadAxes strides{};
  for (size_t axis = strides.size(), stride = 1; axis-- > 0; stride *= SizeOnAxis(shape, axis)) {
    strides[axis] = SizeOnAxis(shape, axis) == 1 ? 0 : stride;
  }
  return {data, strides[axes[0]], strides[axes[1]], strides[axes[2]], strides[axes[3]]};
}

// The sizes of [batch, head, token, size], or of [batch, token, heads * size].
struct HeadSizes {
  HeadSizes() = default;
  HeadSizes(const gs_shape& shape, size_t heads_of_rank_3)
      : batches(CountFromEnd(shape, shape.rank)),
        heads(shape.rank == 4 ? CountFromEnd(shape, 3) : heads_of_rank_3),
        tokens(CountFromEnd(shape, 2)),
        size(CountFromEnd(shape, 1) / (shape.rank == 4 ? 1 : heads)) {}

  size_t rows() const { return batches * heads * tokens; }

  size_t batches = 0;
  size_t heads = 0;
  size_t tokens = 0;
  size_t size = 0;
};

// A scale of zero stands for the usual one.
inline float ScoreScale(float scale, size_t key_size) {
  return scale != 0 ? scale : 1 / std::sqrt(static_cast<float>(std::max<size_t>(key_size, 1)));
}

// A tensor of either form that HeadSizes takes.
template <typename T>
Heads<T> HeadsOfEither(const gs_tensor& tensor, size_t size) {
  const size_t tokens = CountFromEnd(tensor.shape, 2);
  const size_t width = CountFromEnd(tensor.shape, 1);
  if (tensor.shape.rank == 3) return Heads<T>::OfTokens(Data<T>(tensor), tokens, width, size);
  return {Data<T>(tensor), ElementCount(tensor.shape, 1), tokens * width, width};
}

}  // namespace gs::cpu
