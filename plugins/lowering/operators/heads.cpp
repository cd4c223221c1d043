// The checks that the shape functions of attention and of the layers around it share.
#include "operators/heads.hpp"

#include <algorithm>

namespace gs::lowering {
namespace {

constexpr int64_t kMaxHeads = int64_t{1} << 20;

}  // namespace

int64_t HeadCount(Node node, const char* attribute, bool required) {
  const int64_t count = required ? node.Int(attribute) : node.Int(attribute, 0);
  Require(count >= (required ? 1 : 0) && count <= kMaxHeads, attribute, " is ", count,
          ", not 1 to ", kMaxHeads);
  return count;
}

void RequireShape(const char* name, const gs_shape& shape, const gs_shape& expected) {
  Require(std::equal(begin(shape), end(shape), begin(expected), end(expected), MayBeEqual), name,
          " has shape ", shape, ", but must have ", expected);
}

gs_shape SplitHeads(const char* name, const gs_shape& shape, int64_t heads) {
  if (shape.rank == kHeadRank) {
    Require(heads == 0 || MayBeEqual(shape.sizes[kHeadAxis], heads), name, " has shape ", shape,
            ", but there are ", heads, " heads");
    return shape;
  }
  Require(shape.rank == 3, name, " has shape ", shape, ", but must have 3 or 4 axes");
  Require(heads > 0, name, " has 3 axes, so an attribute must give its number of heads");
  const int64_t width = shape.sizes[2];
  Require(width < 0 || width % heads == 0, name, " has shape ", shape,
          ", which does not divide into ", heads, " heads");
  return MakeShape(
      {shape.sizes[0], heads, shape.sizes[1], width < 0 ? GS_UNKNOWN_SIZE : width / heads});
}

gs_shape JoinHeads(const gs_shape& shape) {
  const SizeProduct width(MakeShape({shape.sizes[kHeadAxis], shape.sizes[kSizeAxis]}));
  return MakeShape({shape.sizes[kBatchAxis], shape.sizes[kTokenAxis], width.size()});
}

int64_t SumOfSizes(int64_t a, int64_t b) {
  if (a == 0 || b == 0) return a + b;
  int64_t sum = 0;
  if (a < 0 || b < 0) return GS_UNKNOWN_SIZE;
  Require(!__builtin_add_overflow(a, b, &sum), "the sizes ", a, " and ", b, " are too large");
  return sum;
}

}  // namespace gs::lowering
