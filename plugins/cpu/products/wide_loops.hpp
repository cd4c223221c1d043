// The products of matrices of float64, and of integers of 32 and 64 bits, which wrap around.
#pragma once

#include <cstring>

#include "interval.hpp"
#include "simd/instruction_set.hpp"

namespace gs::cpu {

inline constexpr size_t kWideTileRows = 6;

// Strides count elements.
struct WideMatrix {
  template <typename T>
  const T* At(size_t row, size_t column) const {
    return static_cast<const T*>(data) + row * row_stride + column * column_stride;
  }

  const void* data;
  size_t row_stride;
  size_t column_stride;
};

struct WideProduct {
  WideMatrix a;
  WideMatrix b;
  void* c;  // Dense.
  size_t depth;
  size_t columns;
};

// Writes one block of C.
using WideLoop = void(const WideProduct& product, Interval rows, Interval columns);

struct WideLoops {
  WideLoop* of_float64;
  WideLoop* of_32_bits;
  WideLoop* of_64_bits;
};

const WideLoops& WideLoopsFor(InstructionSet set);

}  // namespace gs::cpu
