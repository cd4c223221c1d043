// Cast between all types, and at the edges of their ranges.
#include "expectations.hpp"

namespace gs::cpu::test {
namespace {

HostTensor CastTensor(const HostTensor& from, gs_type to) {
  return RunGeneral(
      *TestDevices()[0],
      {.op = "Cast", .inputs = {from}, .outputs = {HostTensor::Blank(to, from.sizes)}})[0];
}

HostTensor ShortFloats(gs_type type, const std::vector<uint16_t>& bits) {
  HostTensor tensor = List(bits);
  tensor.type = type;
  return tensor;
}

TEST(Cast, SmallNumbersPassThroughEveryPairOfTypes) {
  constexpr gs_type kTypes[] = {GS_FLOAT32, GS_UINT8,  GS_INT8,    GS_UINT16,  GS_INT16,
                                GS_INT32,   GS_INT64,  GS_BOOL,    GS_FLOAT16, GS_FLOAT64,
                                GS_UINT32,  GS_UINT64, GS_BFLOAT16};
  for (const gs_type from : kTypes) {
    for (const gs_type to : kTypes) {
      const HostTensor there = CastTensor(CastTensor(List<float>({0, 1, 100}), from), to);
      const float last = from == GS_BOOL || to == GS_BOOL ? 1 : 100;
      EXPECT_THAT(CastTensor(there, GS_FLOAT32).values<float>(), ::testing::ElementsAre(0, 1, last))
          << TypeName(from) << " to " << TypeName(to);
    }
  }
}

TEST(Cast, FloatsTruncateAndSaturateWhileIntegersWrap) {
  const HostTensor x = List<float>({-1.9f, 1.9f, kNan, 1e30f, -kInfinity, 2147483648.0f});
  ExpectOutput("Cast", {x}, List<int32_t>({-1, 1, 0, INT32_MAX, INT32_MIN, INT32_MAX}));
  ExpectOutput("Cast", {x}, List<int64_t>({-1, 1, 0, INT64_MAX, INT64_MIN, 2147483648}));
  ExpectOutput("Cast", {x}, List<uint8_t>({0, 1, 0, 255, 0, 255}));
  ExpectOutput("Cast", {List<float>({-0.0f, 0.1f, kNan})}, List<bool>({false, true, true}));
  ExpectOutput("CastLike", {List<int32_t>({200, -129}), Scalar<int8_t>(0)},
               List<int8_t>({-56, 127}));
}

TEST(Cast, ShortFloatsHaveTheirStandardEncodings) {
  ExpectOutput("Cast", {List<float>({1, -2, 65504, 65520, 0x1p-24f, 0x1p-14f, -kInfinity, kNan})},
               ShortFloats(GS_FLOAT16, {0x3C00, 0xC000, 0x7BFF, 0x7C00, 1, 0x400, 0xFC00, 0x7E00}));
  ExpectOutput("Cast", {List<float>({1, -2, 3.4e38f, 0x1p-133f, kNan})},
               ShortFloats(GS_BFLOAT16, {0x3F80, 0xC000, 0x7F80, 1, 0x7FC0}));
  ExpectOutput("Cast", {ShortFloats(GS_FLOAT16, {0x7C01, 0xFC00, 0x83FF})},
               List<float>({kNan, -kInfinity, -0x3FFp-24f}));
}

// At each finite value, and at and around the midpoint to the next.
TEST(Cast, ShortFloatsRoundToNearestAndTiesToEven) {
  for (const auto& [type, infinity] : {std::pair<gs_type, size_t>{GS_FLOAT16, 0x7C00},
                                       std::pair<gs_type, size_t>{GS_BFLOAT16, 0x7F80}}) {
    std::vector<uint16_t> bits(infinity);
    std::iota(bits.begin(), bits.end(), 0);
    const auto values = CastTensor(ShortFloats(type, bits), GS_FLOAT64).values<double>();
    std::vector<double> inputs;
    std::vector<uint16_t> expected;
    for (size_t i = 0; i + 1 < infinity; ++i) {
      const double middle = (values[i] + values[i + 1]) / 2;
      inputs.insert(inputs.end(),
                    {values[i], std::nextafter(middle, 0), middle, std::nextafter(middle, 1e300)});
      expected.insert(expected.end(), {bits[i], bits[i], bits[i + i % 2], bits[i + 1]});
    }
    EXPECT_TRUE(CastTensor(List(inputs), type).values<uint16_t>() == expected) << TypeName(type);
  }
}

}  // namespace
}  // namespace gs::cpu::test
