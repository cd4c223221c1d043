// Copies, fills and converts runs of elements whose type only a run knows.
#pragma once

#include <cstring>

#include "kernels/loop_nest.hpp"
#include "kernels/loops.hpp"
#include "kernels/scalar.hpp"

namespace gs::cpu::general {

// Room for one element of any type.
using AnyElement = ElementBits<sizeof(uint64_t)>;

inline constexpr size_t kGrainBytes = kGrain * sizeof(float);

inline void ConvertElements(gs_type from, const void* source, gs_type to, void* target,
                            size_t count) {
  CastLoop(from, to)({target, 0, 1, count, {{{const_cast<void*>(source), 0, 0, 1}}}});
}

inline AnyElement ElementOf(gs_type type, float value) {
  alignas(uint64_t) AnyElement element{};
  ConvertElements(GS_FLOAT32, &value, type, element.data(), 1);
  return element;
}

inline double FirstAsDouble(const gs_tensor& tensor) {
  double value = 0;
  ConvertElements(tensor.type, Data<void>(tensor), GS_FLOAT64, &value, 1);
  return value;
}

// Repeats the first `period` bytes to the end, by doubling them.
inline void RepeatBytes(std::span<std::byte> bytes, size_t period) {
  for (size_t filled = period; filled < bytes.size(); filled *= 2) {
    std::memcpy(&bytes[filled], bytes.data(), std::min(filled, bytes.size() - filled));
  }
}

inline void FillTensor(Device& device, const gs_tensor& target, const void* element) {
  LoopNest::Broadcasting(target.shape, {})
      .Run(device, CopyLoop(target.type), {Data<void>(target), {const_cast<void*>(element)}});
}

inline void CopyTensor(Device& device, const gs_tensor& source, const gs_tensor& target) {
  device.ParallelRanges(ByteSize(source), kGrainBytes, [&](size_t begin, size_t end) {
    std::memcpy(Data<std::byte>(target) + begin, Data<std::byte>(source) + begin, end - begin);
  });
}

// Calls body(row) for each row of a tensor, on the pool if there are enough bytes.
template <typename Body>
void ForEachRow(Device& device, size_t rows, size_t row_bytes, const Body& body) {
  device.ParallelRanges(rows, DivideUp(kGrainBytes, row_bytes), [&](size_t begin, size_t end) {
    for (size_t row = begin; row < end; ++row) body(row);
  });
}

}  // namespace gs::cpu::general
