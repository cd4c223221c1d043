// Arithmetic on shapes. It accepts sizes that are not known yet.
#pragma once

#include "gearshift/cpp/broadcast.hpp"

namespace gs {

// The axes from first up to last.
inline gs_shape SubShape(const gs_shape& shape, size_t first, size_t last) {
  return MakeShape(std::span(shape.sizes + first, shape.sizes + last));
}

// The axes of a MatMul operand that lie before its matrices.
inline gs_shape BatchShape(const gs_shape& shape) {
  return SubShape(shape, 0, std::max<size_t>(shape.rank, 2) - 2);
}

// A vector on the left is one row, one on the right is one column, and batches broadcast.
inline gs_shape MatMulShape(const gs_shape& a, const gs_shape& b) {
  Require(a.rank > 0 && b.rank > 0 &&
              MayBeEqual(SizeFromEnd(a, 1), SizeFromEnd(b, std::min<size_t>(b.rank, 2))),
          "shapes ", a, " and ", b, " cannot be multiplied");
  gs_shape result = a;
  result.rank = a.rank - std::min<size_t>(a.rank, 2);
  if (b.rank > 2) {
    result = WithContext([&] { return Broadcast(result, BatchShape(b)); }, "the batches of ", a,
                         " and ", b);
  }
  if (a.rank > 1) Append(result, SizeFromEnd(a, 2));
  if (b.rank > 1) Append(result, SizeFromEnd(b, 1));
  return result;
}

}  // namespace gs

namespace gs::ops {

inline gs_shape WithSize(gs_shape shape, size_t axis, int64_t size) {
  shape.sizes[axis] = size;
  return shape;
}

inline gs_shape UnknownShape(size_t rank) {
  gs_shape shape{};
  for (size_t axis = 0; axis < rank; ++axis) Append(shape, GS_UNKNOWN_SIZE);
  return shape;
}

// The shape of a lookup along one axis, which gives way to those of the indices.
inline gs_shape GatheredShape(const gs_shape& data, size_t axis, const gs_shape& indices) {
  gs_shape shape = SubShape(data, 0, axis);
  for (const int64_t size : indices) Append(shape, size);
  for (size_t at = axis + 1; at < data.rank; ++at) Append(shape, data.sizes[at]);
  return shape;
}

// Of two sizes that must be equal, the one that says more.
constexpr int64_t BetterKnown(int64_t a, int64_t b) {
  return b >= 0 || a == GS_UNKNOWN_SIZE ? b : a;
}

// Unknown if either is.
inline int64_t SumOfSizes(int64_t a, int64_t b) {
  if (a == 0 || b == 0) return a + b;
  int64_t sum = 0;
  if (a < 0 || b < 0) return GS_UNKNOWN_SIZE;
  Require(!__builtin_add_overflow(a, b, &sum), "the sizes ", a, " and ", b, " are too large");
  return sum;
}

// The product of a shape's sizes, with the unknown ones set aside.
struct SizeProduct {
  explicit SizeProduct(const gs_shape& shape) {
    for (const int64_t factor : shape) {
      if (factor < 0) {
        Append(unknown, factor);
      } else {
        Require(!__builtin_mul_overflow(known, factor, &known), "shape ", shape, " is too large");
      }
    }
  }

  // The product as a size: a number, a lone symbol or GS_UNKNOWN_SIZE.
  int64_t size() const {
    if (unknown.rank == 0 || known == 0) return known;
    return unknown.rank == 1 && known == 1 ? unknown.sizes[0] : GS_UNKNOWN_SIZE;
  }

  int64_t known = 1;
  gs_shape unknown{};
};

inline int64_t ProductOfSizes(int64_t a, int64_t b) {
  return SizeProduct(MakeShape({a, b})).size();
}

}  // namespace gs::ops
