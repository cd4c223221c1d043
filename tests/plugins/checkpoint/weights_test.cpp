// Recipes against plain loops over their indices, read in ranges that respect no row.
#include <gmock/gmock.h>

#include <cmath>
#include <numeric>
#include <random>
#include <set>

#include "gearshift/ops/quantisation/stored_blocks.hpp"
#include "weights/narrowing.hpp"
#include "weights/quantise.hpp"
#include "weights/random.hpp"

namespace gs::checkpoint {
namespace {

using testing::ElementsAre;
using Role = MatrixUse::Role;

Weight Counting(const Shape& shape, float first = 0) {
  std::vector<float> values(CountElements(shape));
  std::iota(values.begin(), values.end(), first);
  return FromValues(std::move(values), shape);
}

std::vector<float> Bell(size_t count, float deviation = 0.02F) {
  std::mt19937 random(count);
  std::normal_distribution<float> draw(0, deviation);
  std::vector<float> values(count);
  for (float& value : values) value = draw(random);
  return values;
}

std::vector<float> InPieces(const Weight& weight) {
  std::mt19937 random(weight->bytes());
  std::vector<std::byte> bytes(weight->bytes());
  for (size_t at = 0, count = 0; at < bytes.size(); at += count) {
    count = std::min(bytes.size() - at, 1 + random() % (3 * weight->row_bytes()));
    weight->Read(at, std::span(bytes).subspan(at, count));
  }
  std::vector<float> values(CountElements(weight->shape()));
  WidenBlocks(weight->format(), bytes.data(), values);
  EXPECT_EQ(values, ValuesOf(weight));
  return values;
}

template <typename Expected>
void ExpectElements(const Weight& weight, const Shape& shape, const Expected& expected) {
  ASSERT_EQ(weight->shape(), shape);
  std::vector<float> values;
  values.reserve(CountElements(shape));
  for (int64_t i = 0; i < shape[0] * shape[1] * shape[2]; ++i) {
    values.push_back(static_cast<float>(
        expected(i / shape[2] / shape[1], i / shape[2] % shape[1], i % shape[2])));
  }
  EXPECT_EQ(InPieces(weight), values);
}

double RelativeError(std::span<const float> found, std::span<const float> exact) {
  double error = 0;
  double size = 0;
  for (size_t i = 0; i < exact.size(); ++i) {
    error += std::pow(found[i] - exact[i], 2);
    size += std::pow(exact[i], 2);
  }
  return std::sqrt(error / size);
}

TEST(Recipes, MoveTheRowsOfEachExpert) {
  const Weight all = Counting({3, 12, 5});
  const auto at = [](int64_t e, int64_t row, int64_t i) { return e * 60 + row * 5 + i; };
  ExpectElements(RowRange(all, 2, 7), {3, 7, 5},
                 [&](auto e, auto r, auto i) { return at(e, r + 2, i); });
  ExpectElements(Deinterleaved(all), {3, 12, 5},
                 [&](auto e, auto r, auto i) { return at(e, r % 6 * 2 + r / 6, i); });
  ExpectElements(Concatenated({RowRange(all, 4, 8), RowRange(all, 0, 4)}), {3, 12, 5},
                 [&](auto e, auto r, auto i) { return at(e, (r + 4) % 12, i); });
  ExpectElements(Stacked({Counting({12, 5}), Counting({12, 5}, 60)}), {2, 12, 5}, at);
  ExpectElements(Transposed(all), {3, 5, 12}, [&](auto e, auto r, auto i) { return at(e, i, r); });
  ExpectElements(Transposed(Transposed(all)), {3, 12, 5}, at);
  ExpectElements(AsFloat32(Reshaped(all, {2, 9, 10}), 2, 1), {2, 9, 10},
                 [](auto e, auto r, auto i) { return 2 * (e * 90 + r * 10 + i) + 1; });
}

TEST(Recipes, TakeTheElementsOfVectors) {
  EXPECT_THAT(InPieces(Deinterleaved(Counting({8}), 4)), ElementsAre(0, 2, 1, 3, 4, 6, 5, 7));
  EXPECT_THAT(InPieces(Concatenated({RowRange(Counting({8}), 6, 2), Counting({1})})),
              ElementsAre(6, 7, 0));
}

TEST(Recipes, ThatDifferHaveDifferentIdentities) {
  const Weight all = Counting({2, 32, 32});
  const std::vector<Weight> weights = {all,
                                       Counting({2, 32, 32}, 1),
                                       RowRange(all, 0, 16),
                                       RowRange(all, 16, 16),
                                       Transposed(all),
                                       RowRange(Reshaped(all, {64, 32}), 0, 16),
                                       Deinterleaved(all),
                                       Deinterleaved(all, 4),
                                       AsFloat32(all, 2),
                                       AsFloat32(all, 1, 2),
                                       Concatenated({all, all}),
                                       Stacked({all, all}),
                                       InEightBits(all, {Role::kUp})};
  std::set<std::string> identities;
  for (const Weight& weight : weights) identities.insert(weight->identity());
  EXPECT_EQ(identities.size(), weights.size());
}

TEST(Recipes, RefuseShapesThatDoNotFit) {
  const Weight all = Counting({6, 4});
  EXPECT_THROW(RowRange(all, 3, 4), Error);
  EXPECT_THROW(PickedRows(all, {-1}), Error);
  EXPECT_THROW(Deinterleaved(all, 4), Error);
  EXPECT_THROW(Concatenated({all, Counting({6, 5})}), Error);
  EXPECT_THROW(Stacked({all, Counting({4, 6})}), Error);
  EXPECT_THROW(Reshaped(all, {5, 5}), Error);
}

std::vector<float> RoundTrip(BlockType type, std::span<const float> values) {
  std::vector<std::byte> blocks(FormatOf(type).BytesOf(values.size()));
  Quantise(FormatOf(type), values, blocks.data());
  std::vector<float> back(values.size());
  WidenBlocks(FormatOf(type), blocks.data(), back);
  return back;
}

// The limits are the errors of llama.cpp's quantiser on a bell.
constexpr auto kErrorLimits =
    std::to_array<std::pair<BlockType, double>>({{BlockType::kQ8_0, 0.0054},
                                                 {BlockType::kQ5_0, 0.0427},
                                                 {BlockType::kQ6_K, 0.0177},
                                                 {BlockType::kQ5_K, 0.0361},
                                                 {BlockType::kQ4_K, 0.0713}});

TEST(Quantise, IsCloserThanLlamaCpp) {
  for (const auto& [type, limit] : kErrorLimits) {
    for (const float deviation : {0.02F, 300.0F}) {
      const std::vector<float> values = Bell(size_t{256} * 129, deviation);
      EXPECT_LT(RelativeError(RoundTrip(type, values), values), limit) << FormatOf(type).name;
    }
  }
}

TEST(Quantise, TakesOddBlocks) {
  std::vector<float> spike(256);
  spike[77] = -3;
  std::vector<float> positive = Bell(256);
  for (float& value : positive) value += 1;
  for (const auto& [type, limit] : kErrorLimits) {
    EXPECT_THAT(RoundTrip(type, std::vector<float>(256)), testing::Each(0));
    EXPECT_THAT(RoundTrip(type, Bell(256, 1e-30F)), testing::Each(0));
    for (const auto& values : {std::vector(256, 0.5F), std::vector(256, -0.5F), spike, positive}) {
      EXPECT_LT(RelativeError(RoundTrip(type, values), values), limit) << FormatOf(type).name;
    }
    EXPECT_THROW(RoundTrip(type, std::vector<float>(256, NAN)), Error);
  }
}

TEST(Narrowing, LeavesWhatItShould) {
  const Weight matrix = FromValues(Bell(size_t{33} * 256), {33, 256});
  const Weight narrow = InEightBits(matrix, {Role::kUp});
  EXPECT_EQ(narrow->format().type, BlockType::kQ8_0);
  EXPECT_LT(RelativeError(InPieces(narrow), ValuesOf(matrix)), 0.006);
  EXPECT_EQ(InEightBits(narrow, {Role::kUp}), narrow);
  EXPECT_EQ(InEightBits(matrix, {Role::kExact}), matrix);
  const Weight awkward = Reshaped(matrix, {256, 33});
  EXPECT_EQ(InEightBits(awkward, {Role::kUp}), awkward);
}

TEST(RandomWeights, HaveOneMagnitudeInEveryFormat) {
  for (const BlockType type :
       {BlockType::kF16, BlockType::kBf16, BlockType::kMxfp4, BlockType::kQ4_K}) {
    const std::vector<float> values = InPieces(RandomWeight(FormatOf(type), {2, 16, 768}, "seed"));
    const double squares = std::inner_product(values.begin(), values.end(), values.begin(), 0.0);
    EXPECT_NEAR(std::sqrt(squares / static_cast<double>(values.size())), 0.02, 0.004);
  }
}

}  // namespace
}  // namespace gs::checkpoint
