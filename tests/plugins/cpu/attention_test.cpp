// The fused operators of attention and decoders, against the graphs that they replace.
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

// A decoder's step, with every tensor as [batch, head, token, size].
struct DecoderCase {
  int64_t batch, kv_heads, group, past, added, size;
  bool boolean_mask;
  float hidden;
  bool nan_to_zero;
};

// Each element of the result takes the one that `source` names, on one axis of a or else of b.
exact::Tensor Rearranged(const exact::Tensor& a, const exact::Tensor& b, size_t axis, int64_t count,
                         const std::function<int64_t(int64_t)>& source) {
  exact::Tensor result{a.sizes};
  result.sizes[axis] = count;
  const gs_shape shape = MakeShape(a.sizes);
  const auto inner = static_cast<int64_t>(ElementCount(shape, axis + 1));
  for (int64_t outer = 0; outer < static_cast<int64_t>(ElementCount(shape, 0, axis)); ++outer) {
    for (int64_t i = 0; i < count; ++i) {
      const bool in_a = source(i) < a.sizes[axis];
      const exact::Tensor& from = in_a ? a : b;
      const int64_t row = outer * from.sizes[axis] + source(i) - (in_a ? 0 : a.sizes[axis]);
      const auto first = from.values.begin() + row * inner;
      result.values.insert(result.values.end(), first, first + inner);
    }
  }
  return result;
}

void CheckDecoder(const DecoderCase& test, Dice& dice) {
  const int64_t heads = test.kv_heads * test.group;
  const int64_t keys = test.past + test.added;
  // Causal, with each sequence padded on the left, which can leave a row with no key at all.
  std::vector<bool> keeps;
  std::vector<float> terms;
  for (int64_t sequence = 0; sequence < test.batch; ++sequence) {
    const int64_t padding = dice.OneIn(2) ? 0 : dice.Between(0, keys);
    for (int64_t i = 0; i < test.added * keys; ++i) {
      keeps.push_back(i % keys >= padding && i % keys <= test.past + i / keys);
      terms.push_back(keeps.back() ? 0 : test.hidden);
    }
  }
  const Sizes mask_sizes = {test.batch, 1, test.added, keys};
  const HostTensor mask = HostTensor::Of(mask_sizes, terms);
  const auto tokens = [&](int64_t count, int64_t length) {
    return dice.Floats({test.batch, count, length, test.size});
  };
  const std::vector<HostTensor> inputs = {
      tokens(heads, test.added),
      tokens(test.kv_heads, test.added),
      tokens(test.kv_heads, test.added),
      test.boolean_mask ? HostTensor::Of(mask_sizes, keeps) : mask,
      tokens(test.kv_heads, test.past),
      tokens(test.kv_heads, test.past)};

  const auto present = [&](size_t input) {
    return Rearranged(exact::From(inputs[input + 3]), exact::From(inputs[input]), 2, keys,
                      [](int64_t i) { return i; });
  };
  const auto repeated = [&](size_t input) {
    return Rearranged(present(input), {}, 1, heads, [&](int64_t i) { return i / test.group; });
  };
  const exact::Tensor scores = exact::Combine(
      exact::MatMul(exact::From(inputs[0]), exact::Transpose(repeated(1), {0, 1, 3, 2})),
      exact::From(mask), std::plus());
  const exact::Tensor weights = exact::Map(exact::LogSoftmax(scores, 3, 4), [&](double x) {
    return test.nan_to_zero && std::isnan(x) ? 0 : std::exp(x);
  });
  const Sizes in_order = {0, 1, 2, 3};
  exact::ExpectKernel({.domain = "gearshift",
                       .op = "Attention",
                       .attributes = {{"q_perm", in_order},
                                      {"k_perm", Sizes{0, 1, 3, 2}},
                                      {"v_perm", in_order},
                                      {"output_perm", in_order},
                                      {"mask_value", test.hidden},
                                      {"nan_to_zero", int64_t{test.nan_to_zero}}},
                       .inputs = inputs},
                      {exact::MatMul(weights, repeated(2)), present(1), present(2)});
}

TEST(Attention, SharesHeadsAndExtendsAPast) {
  for (unsigned seed = 0; seed < 40; ++seed) {
    Dice dice(seed);
    const bool is_step = seed % 2 == 0;
    CheckDecoder({dice.Between(1, 2), dice.Between(1, 2), dice.Between(1, 4),
                  dice.OneIn(4) ? 0 : dice.Between(1, is_step ? 400 : 60),
                  dice.Between(1, is_step ? 2 : 70), dice.OneIn(4) ? 64 : dice.Between(1, 40),
                  dice.OneIn(2), dice.OneIn(2) ? -FLT_MAX : -INFINITY, dice.OneIn(2)},
                 dice);
  }
}

TEST(Rotary, MatchesTheHalvesThatItSwaps) {
  for (unsigned seed = 0; seed < 20; ++seed) {
    Dice dice(seed);
    const int64_t half = dice.Between(1, 40);
    const Sizes leading = dice.Shape(3, 4);
    const auto with_size = [&](Sizes sizes) {
      sizes.push_back(2 * half);
      return dice.Floats(sizes);
    };
    const Sizes perm = {0, 2, 1, 3};
    const Sizes seen = dice.Shrink(leading, 3);
    const std::vector<HostTensor> inputs = {with_size({seen[0], seen[2], seen[1]}),
                                            with_size(dice.Shrink(leading)),
                                            with_size(dice.Shrink(leading))};
    const exact::Tensor x = exact::Transpose(exact::From(inputs[0]), perm);
    const exact::Tensor swapped =
        Rearranged(x, exact::Map(x, std::negate()), 3, 2 * half,
                   [&](int64_t i) { return i < half ? i + 3 * half : i - half; });
    exact::ExpectKernel(
        {.domain = "gearshift", .op = "Rotary", .attributes = {{"perm", perm}}, .inputs = inputs},
        {exact::Combine(exact::Combine(x, exact::From(inputs[1]), std::multiplies()),
                        exact::Combine(swapped, exact::From(inputs[2]), std::multiplies()),
                        std::plus())});
  }
}

TEST(GatedSilu, BroadcastsAndSharesItsWork) {
  for (unsigned seed = 0; seed < 20; ++seed) {
    Dice dice(seed);
    const Sizes sizes = {dice.Between(1, 3), dice.Between(1, 40), dice.Between(1, 400)};
    const HostTensor gate = dice.Floats(dice.OneIn(2) ? sizes : dice.Shrink(sizes));
    const HostTensor up = dice.Floats(dice.OneIn(2) ? sizes : dice.Shrink(sizes));
    exact::ExpectKernel({.domain = "gearshift", .op = "GatedSilu", .inputs = {gate, up}},
                        {exact::Combine(exact::From(gate), exact::From(up), [](double g, double u) {
                          return g / (1 + std::exp(-g)) * u;
                        })});
  }
}

}  // namespace
}  // namespace gs::cpu::test
