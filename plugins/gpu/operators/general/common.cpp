#include "operators/general/common.hpp"

#include <bit>
#include <numeric>

namespace gs::gpu::general {

void RequireType(gs_type type, const ops::TypeSet& types) {
  RequireSupport(Contains(types, type), "the GPU kernel takes ", types.name, ", and not ",
                 TypeName(type));
}

void RequireCountable(Node node) {
  const auto require = [](const gs_shape& shape) {
    // An empty axis does not excuse the others, since strides multiply them.
    double count = 1;
    for (const int64_t size : shape) count *= static_cast<double>(std::max<int64_t>(size, 1));
    RequireSupport(count <= INT32_MAX, "the GPU kernel takes fewer than 2^31 elements, and not ",
                   shape);
  };
  for (size_t i = 0; i < node.input_count(); ++i) require(ShapeIfGiven(node, i));
  for (size_t i = 0; i < node.output_count(); ++i) {
    if (node.HasOutput(i)) require(node.output(i).shape);
  }
}

Program* CheckedProgram(const Launch& launch, const Recipe& recipe) {
  RequireCountable(launch);
  return ProgramFor(launch, recipe);
}

Program* TypedProgram(const Launch& launch, std::string_view file, std::string_view kernel) {
  return CheckedProgram(launch, {file, kernel, kGroupSize, {{"TYPE", launch.input(0).type}}});
}

gs_type BitsType(gs_type type) {
  constexpr gs_type kBySize[] = {GS_UINT8, GS_UINT16, GS_UINT32, GS_INT64};
  return kBySize[std::countr_zero(ElementBytes(type))];
}

size_t UnitDividing(size_t bytes) { return std::gcd(bytes, size_t{16}); }

Divisor DivisorOf(size_t size) {
  size = std::clamp<size_t>(size, 1, INT32_MAX);
  const auto shift = static_cast<uint>(std::bit_width(size - 1));
  const size_t magic = (((size_t{1} << shift) - size) << 32) / size + 1;
  return {static_cast<uint>(size), static_cast<uint>(magic), shift};
}

Walk StartWalk() { return {.count = 1, .outermost = 0, .axes = {{DivisorOf(1), {}}}}; }

void AddOuterAxis(Walk& walk, int64_t size, const Strides& strides) {
  const auto count = static_cast<uint>(size);
  walk.count *= count;
  if (count <= 1) return;
  WalkAxis& inner = walk.axes[walk.outermost];
  const auto continues = [&](int64_t outer_stride, int64_t inner_stride) {
    return outer_stride == inner_stride * inner.size.size;
  };
  if (inner.size.size > 1 && std::ranges::equal(strides, inner.strides, continues)) {
    inner.size = DivisorOf(size_t{inner.size.size} * count);
    return;
  }
  if (inner.size.size > 1) ++walk.outermost;
  walk.axes[walk.outermost] = {
      DivisorOf(count),
      {static_cast<int>(strides[0]), static_cast<int>(strides[1]), static_cast<int>(strides[2])}};
}

Walk Broadcasting(const gs_shape& shape, const std::array<gs_shape, 3>& operands,
                  const Strides& units) {
  Walk walk = StartWalk();
  Strides steps = units;
  for (size_t position = 1; position <= shape.rank; ++position) {
    Strides strides{};
    for (size_t i = 0; i < operands.size(); ++i) {
      const int64_t size = SizeFromEnd(operands[i], position);
      if (size != 1) strides[i] = steps[i];
      steps[i] *= size;
    }
    AddOuterAxis(walk, SizeFromEnd(shape, position), strides);
  }
  return walk;
}

Lines LinesOf(size_t count, size_t length, size_t inner) {
  constexpr size_t kElementsOfLane = 8;
  // Lines that lie side by side are read together, so that loads are coalesced.
  const size_t together = std::min(std::bit_ceil(inner), kSubgroupSize);
  const size_t lanes =
      std::min(std::bit_ceil(DivideUp(length, kElementsOfLane)), kGroupSize / together);
  return {static_cast<uint>(count), static_cast<uint>(length), DivisorOf(inner),
          static_cast<uint>(lanes), static_cast<uint>(inner > 1 ? kGroupSize / lanes : 1)};
}

Lines LinesThrough(const gs_shape& shape, size_t first, size_t last) {
  const size_t inner = ElementCount(shape, last);
  return LinesOf(ElementCount(shape, 0, first) * inner, ElementCount(shape, first, last), inner);
}

}  // namespace gs::gpu::general
