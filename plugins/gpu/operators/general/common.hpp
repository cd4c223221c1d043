// What the general operators share: their claims, their programs, and the planning of walks.
#pragma once

#include <array>

#include "gearshift/ops/checks.hpp"
#include "operators/operator.hpp"

namespace gs::gpu::general {

using uint = uint32_t;
#include "kernels/general/arguments.cl"

inline constexpr size_t kGroupSize = 256;

inline constexpr ops::TypeSet kDeviceFloats{ops::TypeBits({GS_FLOAT32, GS_FLOAT16, GS_BFLOAT16}),
                                            "float32, float16 and bfloat16"};
// Integers are computed as int64.
inline constexpr ops::TypeSet kDeviceWholes{
    ops::kAllTypes.bits & ~ops::kFloats.bits & ~ops::TypeBits({GS_UINT64}),
    "bool, and integers other than uint64"};
inline constexpr ops::TypeSet kDeviceNumbers{kDeviceFloats.bits | kDeviceWholes.bits,
                                             "every type but float64 and uint64"};

void RequireType(gs_type type, const ops::TypeSet& types);

// Kernels count in 32 bits. A tensor whose size is not known yet passes.
void RequireCountable(Node node);

// The base of each kernel. It declines a node that is too large, or whose input 0 has another type.
struct Claim {
  explicit Claim(Node node, const ops::TypeSet& types = ops::kAllTypes) {
    if (node.HasInput(0)) RequireType(node.input(0).type, types);
    RequireCountable(node);
  }
};

// As ProgramFor. It also refuses the sizes that the claim could not see.
Program* CheckedProgram(const Launch& launch, const Recipe& recipe);

// With the type of input 0 as TYPE.
Program* TypedProgram(const Launch& launch, std::string_view file, std::string_view kernel);

inline Grid GridOfItems(size_t count) { return {DivideUp(count, kGroupSize)}; }

// An integer type that holds the bits of this one.
gs_type BitsType(gs_type type);

// The largest unit of a copy that divides this many bytes.
size_t UnitDividing(size_t bytes);

inline uint SizeOf(const gs_shape& shape, size_t first = 0, size_t last = GS_MAX_RANK) {
  return static_cast<uint>(ElementCount(shape, first, last));
}

// The distance, in elements, between neighbours along an axis of a dense tensor.
inline int64_t StrideOf(const gs_shape& shape, size_t axis) { return SizeOf(shape, axis + 1); }

Divisor DivisorOf(size_t size);

using Strides = std::array<int64_t, 3>;

// A walk over one place, to which axes are added.
Walk StartWalk();

// Axes come innermost first. Those of size 1 vanish, and one that continues the last merges.
void AddOuterAxis(Walk& walk, int64_t size, const Strides& strides);

// Each operand is stretched to the shape, and its strides are multiplied by its unit. An absent one
// may be given as a scalar.
Walk Broadcasting(const gs_shape& shape, const std::array<gs_shape, 3>& operands,
                  const Strides& units = {1, 1, 1});

inline gs_shape ShapeIfGiven(Node node, size_t input) {
  return node.HasInput(input) ? node.input(input).shape : gs_shape{};
}

// The teams depend on the length and the layout alone, so a line's bits depend on no other line.
Lines LinesOf(size_t count, size_t length, size_t inner);

// The lines that run through the axes from first up to last.
Lines LinesThrough(const gs_shape& shape, size_t first, size_t last);

inline Grid GridOfLines(const Lines& lines) {
  return {DivideUp(lines.count, kGroupSize / lines.lanes)};
}

}  // namespace gs::gpu::general
