// The vector loops between floats and codes, and those that compute on scaled bytes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "gearshift/tensor.h"
#include "simd/instruction_set.hpp"

namespace gs::cpu {

// A scale and a zero point for each element of a run, or one for all.
struct RunScaling {
  const float* scales;
  const float* zeros;
  bool is_uniform;
};

struct ByteScaling {
  float scale;
  float zero;
};

// Rows of int8 or uint8. An operand that repeats has one element.
struct ByteRows {
  struct Operand {
    const void* data;
    bool repeats;
    ByteScaling scaling;
  };

  bool is_signed;
  Operand a;
  Operand b;    // Of a sum or a product.
  float alpha;  // Of LeakyRelu.
  ByteScaling result;
  uint8_t* y;
  size_t count;
};

using ByteLoop = void(const ByteRows& rows);

struct CodeLoops {
  // From integers of 8 to 32 bits at any alignment, or from float32, which may be y itself.
  void (*dequantise)(const void* codes, gs_type type, RunScaling scaling, std::span<float> y);
  // To integers of 2 to 16 bits. NaN gives the lowest.
  void (*quantise)(std::span<const float> x, RunScaling scaling, gs_type type, void* codes);
  // To a SmallFloat.
  void (*quantise_to_floats)(std::span<const float> x, RunScaling scaling, gs_type type,
                             bool saturates, uint8_t* codes);
  // To an integer of 2 or 4 bits. Halves round away from zero, and the result wraps around.
  void (*wrap)(std::span<const float> x, gs_type type, uint8_t* codes);

  ByteLoop* add;
  ByteLoop* multiply;
  ByteLoop* sigmoid;
  ByteLoop* leaky_relu;
};

const CodeLoops& CodeLoopsFor(InstructionSet set);

}  // namespace gs::cpu
