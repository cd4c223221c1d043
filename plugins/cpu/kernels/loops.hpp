// Finds the loop that computes a tile. Each function returns null for what it does not cover.
#pragma once

#include <cstdint>

#include "gearshift/tensor.h"
#include "kernels/tile.hpp"
#include "simd/instruction_set.hpp"

namespace gs::cpu::general {

// clang-format off
enum class Operation : uint8_t {
  kAbs, kNeg, kRelu, kSigmoid, kTanh, kErf, kExp, kLog, kSqrt, kReciprocal, kSin, kCos, kFloor,
  kCeil, kGelu, kGeluTanh, kIsNaN, kNot, kCast,
  kSign, kRound, kTan, kAsin, kAcos, kAtan, kSinh, kCosh, kAsinh, kAcosh, kAtanh,
  kHardSwish, kSoftplus, kSoftsign, kMish,
  kAdd, kSub, kMul, kDiv, kPow, kMod, kFmod, kMax, kMin,
  kEqual, kGreater, kGreaterOrEqual, kLess, kLessOrEqual, kAnd, kOr, kXor,
  kBitwiseNot, kBitwiseAnd, kBitwiseOr, kBitwiseXor, kShiftLeft, kShiftRight,
  kWhere, kClip,
  // The operands after the first are their parameters.
  kLeakyRelu, kThresholdedRelu, kSwish, kCelu, kSelu, kHardSigmoid, kShrink, kIsInf,
};
// clang-format on

// For operands of float32, after the condition of a Where.
TileLoop* VectorLoop(InstructionSet set, Operation operation);

// For all else. `second` matters to Pow, Where and Cast: it is the type of the exponent, of
// the choices and of the output.
TileLoop* PlainLoop(Operation operation, gs_type first, gs_type second);

// The same results, on vectors for the few that masks and indices use most.
TileLoop* IndexLoop(InstructionSet set, Operation operation, gs_type type);

// The part of PlainLoop for functions of real numbers. They are computed in float64.
TileLoop* RealLoop(Operation operation, gs_type type);

TileLoop* CastLoop(gs_type from, gs_type to);

// The same results, on vectors where one side is float32 and the other is common.
TileLoop* VectorCastLoop(InstructionSet set, gs_type from, gs_type to);

// Copies operand 0, with any strides.
TileLoop* CopyLoop(gs_type type);

// These fold dense float32 elements into the totals in operand 0.
enum class Accumulation : uint8_t { kSum, kSumOfMagnitudes, kSumOfSquares, kProduct, kMax, kMin };
TileLoop* VectorAccumulateLoop(InstructionSet set, Accumulation accumulation);

}  // namespace gs::cpu::general
