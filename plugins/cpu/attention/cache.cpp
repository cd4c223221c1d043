// Writes a present, and copies its past only if that lies somewhere else.
#include "attention/cache.hpp"

#include <cstring>

namespace gs::cpu {
namespace {

constexpr size_t kCopiedElementsPerThread = size_t{1} << 14;

template <typename Element>
void CopyRows(const Element* from, size_t from_stride, size_t rows, size_t size, Element* to,
              size_t to_stride) {
  if (rows == 0) return;
  if (from_stride == size && to_stride == size) {
    std::memcpy(to, from, rows * size * sizeof(Element));
    return;
  }
  for (size_t row = 0; row < rows; ++row) {
    std::copy_n(from + row * from_stride, size, to + row * to_stride);
  }
}

template <typename Element>
void StoreRows(const AttentionRoutines& routines, MatrixView from, size_t rows, size_t size,
               Element* to, size_t to_stride) {
  const auto store = [&](const float* floats, size_t count, Element* place) {
    if constexpr (std::is_same_v<Element, float>) {
      std::copy_n(floats, count, place);
    } else {
      routines.write_row(Storage::kFloat16, floats, count, reinterpret_cast<std::byte*>(place));
    }
  };
  for (size_t row = 0; row < rows; ++row, to += to_stride) {
    if (from.column_stride == 1) {
      store(from.At(row, 0), size, to);
    } else {
      for (size_t column = 0; column < size; ++column) store(from.At(row, column), 1, to + column);
    }
  }
}

}  // namespace

template <typename Element>
void Extend(Device& device, const Cache<Element>& cache, ConstHeads fresh, size_t added,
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

  const AttentionRoutines& routines = AttentionRoutinesFor(device.instruction_set());
  const size_t stride = cache.present.row_stride;
  const size_t elements = std::max<size_t>((in_place ? added : cache.length) * cache.size, 1);
  const size_t grain = DivideUp(kCopiedElementsPerThread, elements);
  device.ParallelRanges(groups, grain, [&](size_t begin, size_t end) {
    for (size_t group = begin; group < end; ++group) {
      const size_t batch = group / sizes.kv_heads;
      const size_t head = group % sizes.kv_heads;
      const size_t past = operands.sequence(batch).past;
      Element* present = cache.present.Row(batch, head, 0);
      StoreRows(routines, fresh.Matrix(batch, head), added, cache.size, present + past * stride,
                stride);
      if (in_place) continue;
      CopyRows(cache.past.Row(batch, head, 0), cache.past.row_stride, past, cache.size, present,
               stride);
      for (size_t row = past + added; row < cache.length; ++row) {
        std::fill_n(present + row * stride, cache.size, Element{});
      }
    }
  });
}

template void Extend(Device&, const Cache<float>&, ConstHeads, size_t, const AttentionSizes&,
                     const AttentionOperands&);

template <typename T>
Heads<T> CachePorts::View(const gs_tensor& tensor) const {
  const HeadSizes sizes(tensor.shape, 0);
  if (sizes.rows() == 0) return {};
  if (!ports_.length_first) return HeadsOfEither<T>(tensor, sizes.size);
  const size_t width = sizes.heads * sizes.size;
  return {Data<T>(tensor), width, sizes.size, sizes.batches * width};
}

StoredHeads CachePorts::Extended(const Launch& launch, size_t side, ConstHeads fresh, size_t added,
                                 const AttentionSizes& sizes,
                                 const AttentionOperands& operands) const {
  const size_t past = ports_.past_key + side;
  const gs_tensor& present = launch.output(ops::KvCache::kPresentKey + side);
  const auto extend = [&]<typename Element>(Element) -> StoredHeads {
    Cache<Element> cache{.present = View<Element>(present),
                         .length = CountFromEnd(present.shape, 2),
                         .size = CountFromEnd(present.shape, 1)};
    if (launch.HasInput(past)) cache.past = View<const Element>(launch.input(past));
    Extend(Device::From(launch.device()), cache, fresh, added, sizes, operands);
    return cache.present.ReadOnly();
  };
  return present.type == GS_FLOAT16 ? extend(uint16_t{}) : extend(float{});
}

void CachePorts::Update(const Launch& launch, size_t added, const AttentionSizes& sizes,
                        AttentionOperands& operands) const {
  if (!launch.HasOutput(ops::KvCache::kPresentKey)) return;
  operands.k = Extended(launch, 0, operands.k.Floats(), added, sizes, operands);
  operands.v = Extended(launch, 1, operands.v.Floats(), added, sizes, operands);
}

void CachePorts::UpdateEach(const Launch& launch, AttentionOperands& operands) const {
  if (!launch.HasOutput(ops::KvCache::kPresentKey)) return;
  for (const size_t side : {0, 1}) {
    const HeadSizes present(launch.output(ops::KvCache::kPresentKey + side).shape, 0);
    const size_t past = PastLength(launch, side);
    StoredHeads& heads = side == 0 ? operands.k : operands.v;
    heads = Extended(launch, side, heads.Floats(), present.tokens - past,
                     {.batches = present.batches, .kv_heads = present.heads},
                     {.common = {past, present.tokens}});
    if (present.batches == 1) heads.bytes.batch_stride = 0;
    if (present.heads == 1) heads.bytes.head_stride = 0;
    if (present.tokens == 1) heads.bytes.row_stride = 0;
  }
}

}  // namespace gs::cpu
