// Puts a tensor's axes in another order. Where the innermost one changes, both sides are taken in
// squares that are turned in registers.
#pragma once

#include "kernels/loop_nest.hpp"

namespace gs::cpu::general {

// to[row * to_stride + column] = from[column * from_stride + row]. Strides count elements.
struct TurnedBlock {
  const void* from;
  size_t from_stride;
  void* to;
  size_t to_stride;
  size_t rows;
  size_t columns;
};

using TurningLoop = void(const TurnedBlock& block);
TurningLoop* TurningLoopFor(InstructionSet set, size_t element_bytes);

// Plain data.
class Transposition {
 public:
  // The nest walks over the output, and its first operand is the input.
  Transposition(gs_type type, const LoopNest& nest);

  // The input is [batch, rows, columns].
  static Transposition OfMatrices(gs_type type, size_t batch, size_t rows, size_t columns);

  void Run(Device& device, const void* from, void* to) const;

 private:
  // One of the matrices that the two innermost axes of both sides span.
  TurnedBlock MatrixAt(size_t index, const void* from, void* to) const;

  gs_type type_;
  LoopNest nest_;
  size_t row_axis_ = 0;  // The input's innermost, among the nest's.
};

}  // namespace gs::cpu::general
