// Writes a present, and copies its past only if that lies somewhere else.
#include "attention/cache.hpp"

#include <cstring>

namespace gs::cpu {
namespace {

constexpr size_t kCopiedElementsPerThread = size_t{1} << 14;

void CopyRows(MatrixView from, size_t rows, size_t size, float* to, size_t to_stride) {
  if (rows == 0) return;
  if (from.column_stride == 1 && from.row_stride == size && to_stride == size) {
    std::memcpy(to, from.data, rows * size * sizeof(float));
    return;
  }
  for (size_t row = 0; row < rows; ++row, to += to_stride) {
    if (from.column_stride == 1) {
      std::copy_n(from.At(row, 0), size, to);
    } else {
      for (size_t column = 0; column < size; ++column) to[column] = *from.At(row, column);
    }
  }
}

}  // namespace

void Extend(Device& device, const Cache& cache, ConstHeads fresh, size_t added,
            const AttentionSizes& sizes, const AttentionOperands& operands) {
  const size_t groups = sizes.batches * sizes.kv_heads;
  if (groups * cache.length * cache.size == 0) return;
  const bool in_place = cache.past.data == cache.present.data;
  const auto last_head = [&](const auto& heads) {
    return heads.Row(sizes.batches - 1, sizes.kv_heads - 1, 0);
  };
  Require(!in_place || last_head(cache.past) == last_head(cache.present),
          "a present lies in the memory of a shorter past, which needs the option "
          "kv_cache_in_place");

  const size_t stride = cache.present.row_stride;
  const size_t elements = std::max<size_t>((in_place ? added : cache.length) * cache.size, 1);
  const size_t grain = DivideUp(kCopiedElementsPerThread, elements);
  device.ParallelRanges(groups, grain, [&](size_t begin, size_t end) {
    for (size_t group = begin; group < end; ++group) {
      const size_t batch = group / sizes.kv_heads;
      const size_t head = group % sizes.kv_heads;
      const size_t past = operands.sequence(batch).past;
      float* present = cache.present.Row(batch, head, 0);
      CopyRows(fresh.Matrix(batch, head), added, cache.size, present + past * stride, stride);
      if (in_place) continue;
      CopyRows(cache.past.Matrix(batch, head), past, cache.size, present, stride);
      for (size_t row = past + added; row < cache.length; ++row) {
        std::fill_n(present + row * stride, cache.size, 0.0f);
      }
    }
  });
}

template <typename T>
Heads<T> CachePorts::View(const gs_tensor& tensor) const {
  const HeadSizes sizes(tensor.shape, 0);
  if (sizes.rows() == 0) return {};
  if (!length_first_) return HeadsOfEither<T>(tensor, sizes.size);
  const size_t width = sizes.heads * sizes.size;
  return {Data<T>(tensor), width, sizes.size, sizes.batches * width};
}

ConstHeads CachePorts::Extended(const Launch& launch, size_t side, ConstHeads fresh, size_t added,
                                const AttentionSizes& sizes,
                                const AttentionOperands& operands) const {
  const size_t past = past_key_ + side;
  const gs_tensor& present = launch.output(1 + side);
  const Cache cache{launch.HasInput(past) ? View<const float>(launch.input(past)) : ConstHeads{},
                    View<float>(present), CountFromEnd(present.shape, 2),
                    CountFromEnd(present.shape, 1)};
  Extend(Device::From(launch.device()), cache, fresh, added, sizes, operands);
  return cache.present.ReadOnly();
}

void CachePorts::Update(const Launch& launch, size_t added, const AttentionSizes& sizes,
                        AttentionOperands& operands) const {
  if (!launch.HasOutput(1)) return;
  operands.k = Extended(launch, 0, operands.k, added, sizes, operands);
  operands.v = Extended(launch, 1, operands.v, added, sizes, operands);
}

void CachePorts::UpdateEach(const Launch& launch, AttentionOperands& operands) const {
  if (!launch.HasOutput(1)) return;
  for (const size_t side : {0, 1}) {
    const HeadSizes present(launch.output(1 + side).shape, 0);
    const size_t past = PastLength(launch, side);
    ConstHeads& heads = side == 0 ? operands.k : operands.v;
    heads = Extended(launch, side, heads, present.tokens - past,
                     {.batches = present.batches, .kv_heads = present.heads},
                     {.common = {past, present.tokens}});
    if (present.batches == 1) heads.batch_stride = 0;
    if (present.heads == 1) heads.head_stride = 0;
    if (present.tokens == 1) heads.row_stride = 0;
  }
}

}  // namespace gs::cpu
