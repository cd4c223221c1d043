// The Reduce kernels against a plain loop, on every instruction set.
#include "expectations.hpp"

namespace gs::cpu::test {
namespace {

template <typename T>
void ExpectReductions(const HostTensor& data, const Sizes& axes) {
  Sizes sizes = data.sizes;
  for (const int64_t axis : axes) sizes[axis] = 1;
  std::vector<std::vector<T>> groups(CountOf(sizes));
  ForEachPlace(data.sizes, [&](const Sizes& place, size_t /*index*/) {
    groups[IndexAt(sizes, place)].push_back(ValueAt<T>(data, place));
  });
  const auto expect = [&](const char* op, const std::function<T(const std::vector<T>&)>& reduce) {
    std::vector<T> results(groups.size());
    std::ranges::transform(groups, results.begin(), reduce);
    ExpectOutput(op, {data, List(axes)}, HostTensor::Of<T>(sizes, results),
                 {{"noop_with_empty_axes", int64_t{1}}});
  };
  const auto sum = [](const auto& all) { return std::accumulate(all.begin(), all.end(), T{}); };
  expect("ReduceSum", sum);
  expect("ReduceMean", [&](const auto& all) { return sum(all) / static_cast<T>(all.size()); });
  expect("ReduceL2", [](const auto& all) {
    return static_cast<T>(std::sqrt(std::inner_product(all.begin(), all.end(), all.begin(), T{})));
  });
  expect("ReduceMax", [](const auto& all) { return std::ranges::max(all); });
  expect("ReduceMin", [](const auto& all) { return std::ranges::min(all); });
}

TEST(Reductions, MatchAPlainLoopOverAnyAxes) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 50; ++trial) {
    const Sizes sizes = RandomSizes(random);
    Sizes axes;
    for (int64_t axis = 0; axis < std::ssize(sizes); ++axis) {
      if (random() % 2 == 0) axes.push_back(axis);
    }
    // All of one sign, so that a padding of zeros would show.
    const int low = trial % 2 == 0 ? 1 : -50;
    ExpectReductions<float>(RandomWhole<float>(sizes, random, low, low + 48), axes);
    if (trial % 5 == 0) ExpectReductions<int32_t>(RandomWhole<int32_t>(sizes, random), axes);
  }
}

TEST(Reductions, ThreadsAndLongRowsChangeNothing) {
  std::mt19937 random(2);
  const HostTensor data = RandomWhole<float>({11, 3, 2503}, random);
  for (const Sizes& axes : {Sizes{2}, Sizes{1}, Sizes{0, 2}}) ExpectReductions<float>(data, axes);
}

TEST(Reductions, ALongSumStaysAccurate) {
  const HostTensor tenths = List(std::vector<float>(1000000, 0.1f));
  for (Device* device : TestDevices()) {
    const auto outputs =
        RunGeneral(*device, {.op = "ReduceMean", .inputs = {tenths}, .outputs = {Scalar(0.0f)}});
    EXPECT_NEAR(outputs[0].values<float>()[0], 0.1f, 1e-6f) << Describe(*device);
  }
}

TEST(Reductions, NanWinsWhereverItIs) {
  for (const char* op : {"ReduceMax", "ReduceMin", "ReduceSum"}) {
    for (const size_t place : {0, 7, 16, 36}) {
      std::vector<float> values(37, 1);
      values[place] = kNan;
      ExpectOutput(op, {List(values)}, Scalar(kNan));
    }
    ExpectOutput(op, {HostTensor::Of<float>({2, 2}, {kNan, 1, 1, kNan}), List<int64_t>({0})},
                 List<float>({kNan, kNan}));
  }
}

TEST(Reductions, NoElementsGiveTheIdentity) {
  const std::vector<HostTensor> inputs = {HostTensor::Blank(GS_FLOAT32, {2, 0}), List(Sizes{1})};
  ExpectOutput("ReduceSum", inputs, List<float>({0, 0}));
  ExpectOutput("ReduceMean", inputs, List<float>({kNan, kNan}));
  ExpectOutput("ReduceMax", inputs, List<float>({-kInfinity, -kInfinity}));
  ExpectOutput("ReduceMean", {List<int32_t>({})}, Scalar(0));
  ExpectOutput("ReduceMin", {List<int32_t>({})}, Scalar(INT32_MAX));
  ExpectOutput("ReduceMin", {List<bool>({})}, Scalar(true));
}

TEST(Reductions, AnIntegerMeanOutlastsAnOverflowingSum) {
  ExpectOutput("ReduceMean", {List<int32_t>({INT32_MAX, INT32_MAX})}, Scalar(INT32_MAX));
}

TEST(Reductions, OtherTypesAreDeclinedByName) {
  const HostTensor half = HostTensor::Blank(GS_FLOAT16, {});
  ExpectError({.op = "ReduceSum", .inputs = {half}, .outputs = {half}}, GS_UNSUPPORTED,
              "no ReduceSum of float16");
}

}  // namespace
}  // namespace gs::cpu::test
