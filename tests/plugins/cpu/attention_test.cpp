// Attention against the graph of transposes, products and softmax that it replaces.
#include <gtest/gtest.h>

#include <cfloat>
#include <cmath>

#include "reference.hpp"

namespace gs::cpu::test {
namespace {

// q, k and v are the sizes that the products see, after each permutation.
struct AttentionCase {
  Sizes q, k, v;
  HostTensor mask;
  Sizes q_perm = {0, 2, 1, 3};
  Sizes k_perm = {0, 2, 3, 1};
  Sizes v_perm = {0, 2, 1, 3};
  Sizes output_perm = {0, 2, 1, 3};
};

void CheckAttention(const AttentionCase& test, Dice& dice) {
  constexpr float kScale = 0.625f;
  const auto stored = [&dice](const Sizes& sizes, const Sizes& permutation) {
    Sizes before(4);
    for (size_t i = 0; i < 4; ++i) before[permutation[i]] = sizes[i];
    return dice.Floats(before);
  };
  const HostTensor q = stored(test.q, test.q_perm);
  const HostTensor k = stored(test.k, test.k_perm);
  const HostTensor v = stored(test.v, test.v_perm);

  const exact::Tensor scores =
      exact::Combine(exact::MatMul(exact::Transpose(exact::From(q), test.q_perm),
                                   exact::Transpose(exact::From(k), test.k_perm)),
                     test.mask.type != 0 ? exact::From(test.mask) : exact::Tensor{{}, {0}},
                     [](double product, double mask) { return kScale * product + mask; });
  const exact::Tensor weights =
      exact::Map(exact::LogSoftmax(scores, 3, 4), [](double x) { return std::exp(x); });
  const exact::Tensor result =
      exact::MatMul(weights, exact::Transpose(exact::From(v), test.v_perm));
  exact::ExpectKernel({.domain = "gearshift",
                       .op = "Attention",
                       .attributes = {{"scale", kScale},
                                      {"q_perm", test.q_perm},
                                      {"k_perm", test.k_perm},
                                      {"v_perm", test.v_perm},
                                      {"output_perm", test.output_perm}},
                       .inputs = {q, k, v, test.mask}},
                      {exact::Transpose(result, test.output_perm)});
}

TEST(Attention, MatchesAnEncoderAtRaggedLengths) {
  Dice dice(1);
  for (const int64_t length : {1, 5, 16, 33, 70}) {
    CheckAttention({{2, 3, length, 32},
                    {2, 3, 32, length},
                    {2, 3, length, 32},
                    dice.Floats({2, 1, 1, length})},
                   dice);
  }
}

TEST(Attention, SplitsOneLongHeadAmongThreads) {
  Dice dice(2);
  CheckAttention({{1, 1, 150, 20}, {1, 1, 20, 131}, {1, 1, 131, 52}, dice.Floats({150, 131})},
                 dice);
}

TEST(Attention, FollowsAnyPermutationAndBroadcast) {
  for (unsigned seed = 0; seed < 80; ++seed) {
    Dice dice(seed);
    const Sizes batch = dice.Shape(2, 3);
    const int64_t queries = dice.Between(1, 40);
    const int64_t keys = dice.Between(1, 60);
    const int64_t depth = dice.Between(1, 35);
    const auto heads_of = [&](int64_t rows, int64_t columns) {
      Sizes sizes = dice.Shrink(batch, 2);
      sizes.insert(sizes.end(), {rows, columns});
      return sizes;
    };
    CheckAttention(
        {heads_of(queries, depth), heads_of(depth, keys), heads_of(keys, dice.Between(1, 55)),
         dice.OneIn(4) ? HostTensor{}
                       : dice.Floats(dice.Shrink({batch[0], batch[1], queries, keys})),
         dice.Permutation(4), dice.Permutation(4), dice.Permutation(4), dice.Permutation(4)},
        dice);
  }
}

TEST(Attention, FollowsAMaskThatIsLargerThanTheProduct) {
  Dice dice(3);
  CheckAttention({{1, 1, 1, 8}, {1, 1, 8, 5}, {1, 1, 5, 4}, dice.Floats({2, 3, 7, 5})}, dice);
  CheckAttention({{1, 2, 3, 8}, {1, 2, 8, 1}, {1, 2, 19, 4}, dice.Floats({3, 19})}, dice);
}

TEST(Attention, TakesNoKeysAndNoDepth) {
  Dice dice(4);
  CheckAttention({{1, 2, 3, 8}, {1, 2, 8, 0}, {1, 2, 0, 5}, dice.Floats({3, 0})}, dice);
  CheckAttention({{1, 2, 3, 8}, {1, 2, 8, 0}, {1, 2, 0, 16}}, dice);
  CheckAttention({{1, 2, 3, 0}, {1, 2, 0, 6}, {1, 2, 6, 5}, dice.Floats({6})}, dice);
}

// A row of the lowest float averages the values, and a row of minus infinity is NaN.
TEST(Attention, TreatsMaskedRowsAsTheUnfusedGraphDoes) {
  Dice dice(5);
  for (const float hidden : {-FLT_MAX, -INFINITY}) {
    const HostTensor mask =
        HostTensor::Of<float>({3, 3}, {0, 0, hidden, hidden, hidden, hidden, hidden, 0, hidden});
    CheckAttention({{1, 2, 3, 8}, {1, 2, 8, 3}, {1, 2, 3, 8}, mask}, dice);
  }
}

}  // namespace
}  // namespace gs::cpu::test
