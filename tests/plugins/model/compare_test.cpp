// What model.verify counts as equal.
#include "tensors/compare.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <vector>

#include "gearshift/cpp/tensor.hpp"

namespace gs::model {
namespace {

template <typename T>
Comparison CompareScalars(T actual, T expected, Tolerance tolerance, gs_type type = kTypeOf<T>) {
  return Compare(MakeTensor(type, {}, &actual), MakeTensor(type, {}, &expected), tolerance);
}

template <typename T>
bool Agree(T actual, T expected, Tolerance tolerance) {
  return CompareScalars(actual, expected, tolerance).mismatch.empty();
}

TEST(Compare, ToleranceIsRelativeToTheExpectedValue) {
  EXPECT_TRUE(Agree(4.0, 8.0, {.relative = 0.5}));
  EXPECT_FALSE(Agree(8.0, 4.0, {.relative = 0.5}));
  EXPECT_TRUE(Agree(8.0, 4.0, {.relative = 0.5, .absolute = 2}));
  EXPECT_FALSE(Agree(8.01, 4.0, {.relative = 0.5, .absolute = 2}));
}

TEST(Compare, NanAndInfinityEqualOnlyThemselves) {
  const float values[] = {NAN, INFINITY, -INFINITY, 1};
  for (const float& a : values) {
    for (const float& b : values) EXPECT_EQ(Agree(a, b, {1e30, 1e30}), &a == &b) << a << " " << b;
  }
}

TEST(Compare, IntegersAreExactWhateverTheTolerance) {
  constexpr int64_t kMax = std::numeric_limits<int64_t>::max();
  EXPECT_TRUE(Agree(kMax, kMax, {}));
  EXPECT_FALSE(Agree(kMax - 1, kMax, {1, 10}));
  EXPECT_EQ(CompareScalars(kMax - 1, kMax, {}).worst_error, 1);
  EXPECT_EQ(CompareScalars<int8_t>(-128, 127, {}).worst_error, 255);
}

TEST(Compare, HalfFloatsAreComparedByValue) {
  const auto distance = [](gs_type type, uint16_t a, uint16_t b) {
    return CompareScalars(a, b, {}, type).worst_error;
  };
  EXPECT_EQ(distance(GS_FLOAT16, 0x3c00, 0xc000), 3);  // 1 and -2.
  EXPECT_EQ(distance(GS_FLOAT16, 0x7bff, 0x8000), 65504);
  EXPECT_EQ(distance(GS_FLOAT16, 0x0001, 0), 0x1p-24);
  EXPECT_EQ(distance(GS_FLOAT16, 0x7e00, 0x7c01), 0);  // Two NaNs.
  EXPECT_EQ(distance(GS_BFLOAT16, 0x3f80, 0xc000), 3);
}

TEST(Compare, LocatesTheWorstElementThatIsOutOfTolerance) {
  const float actual[] = {1, 1005, 3.5, 4, 5, 8};
  const float expected[] = {1, 1000, 3, 4, 5, 6};
  const Comparison result = Compare(MakeTensor(GS_FLOAT32, MakeShape({2, 3}), actual),
                                    MakeTensor(GS_FLOAT32, MakeShape({2, 3}), expected), {0.01, 0});
  EXPECT_EQ(result.worst_error, 5);
  EXPECT_EQ(result.mismatch, "2 of 6 elements differ; the worst, at [1,2], is 8 and should be 6");
}

TEST(Compare, TypesAndShapesMustBeEqualEvenWithNoElements) {
  const gs_tensor empty = MakeTensor(GS_FLOAT32, MakeShape({0, 2}), nullptr);
  EXPECT_EQ(Compare(empty, empty, {}).mismatch, "");
  EXPECT_EQ(Compare(empty, MakeTensor(GS_FLOAT32, MakeShape({2, 0}), nullptr), {}).mismatch,
            "it is float32[0,2] and should be float32[2,0]");
  EXPECT_EQ(Compare(empty, MakeTensor(GS_INT32, empty.shape, nullptr), {}).mismatch,
            "it is float32[0,2] and should be int32[0,2]");
}

}  // namespace
}  // namespace gs::model
