// The plain loops. Nothing here shares code with the kernels.
#include "reference.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <numbers>
#include <numeric>

#include "all_kernels.hpp"

namespace gs::cpu::test::exact {
namespace {

Tensor Filled(const Sizes& sizes, double value) {
  return {sizes, std::vector<double>(ElementCount(MakeShape(sizes)), value)};
}

// Visits every position, in row-major order.
template <typename Visit>
void ForEachPosition(const Sizes& sizes, const Visit& visit) {
  Sizes position(sizes.size());
  for (size_t index = 0, count = ElementCount(MakeShape(sizes)); index < count; ++index) {
    visit(index, position);
    for (size_t axis = sizes.size(); axis-- > 0;) {
      if (++position[axis] < sizes[axis]) break;
      position[axis] = 0;
    }
  }
}

// The position may be one in a shape that sizes broadcasts to.
int64_t IndexOf(const Sizes& position, const Sizes& sizes) {
  int64_t index = 0;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    const int64_t step = position[position.size() - sizes.size() + axis];
    index = index * sizes[axis] + (sizes[axis] == 1 ? 0 : step);
  }
  return index;
}

Sizes CommonShape(Sizes a, Sizes b) {
  if (a.size() < b.size()) a.swap(b);
  for (size_t i = 1; i <= b.size(); ++i) {
    if (a[a.size() - i] == 1) a[a.size() - i] = b[b.size() - i];
  }
  return a;
}

testing::AssertionResult IsClose(const std::vector<float>& actual, const Tensor& expected,
                                 double tolerance) {
  for (size_t i = 0; i < actual.size(); ++i) {
    const double want = expected.values[i];
    if (actual[i] == want || (std::isnan(actual[i]) && std::isnan(want))) continue;
    if (std::isfinite(want) && std::abs(actual[i] - want) <= tolerance * (1 + std::abs(want))) {
      continue;
    }
    return testing::AssertionFailure()
           << "element " << i << " is " << actual[i] << ", not " << want;
  }
  return testing::AssertionSuccess();
}

}  // namespace

Tensor From(const HostTensor& floats) {
  const std::vector<float> values = floats.values<float>();
  return {floats.sizes, {values.begin(), values.end()}};
}

Tensor Map(Tensor x, const std::function<double(double)>& function) {
  for (double& value : x.values) value = function(value);
  return x;
}

Tensor Transpose(const Tensor& x, const Sizes& permutation) {
  Tensor result = x;
  for (size_t i = 0; i < permutation.size(); ++i) result.sizes[i] = x.sizes[permutation[i]];
  Sizes source(permutation.size());
  ForEachPosition(result.sizes, [&](size_t index, const Sizes& position) {
    auto step = position.begin();
    for (const int64_t axis : permutation) source[axis] = *step++;
    result.values[index] = x.values[IndexOf(source, x.sizes)];
  });
  return result;
}

Tensor Combine(const Tensor& a, const Tensor& b,
               const std::function<double(double, double)>& function) {
  Tensor result = Filled(CommonShape(a.sizes, b.sizes), 0);
  ForEachPosition(result.sizes, [&](size_t index, const Sizes& position) {
    result.values[index] =
        function(a.values[IndexOf(position, a.sizes)], b.values[IndexOf(position, b.sizes)]);
  });
  return result;
}

Tensor MatMul(Tensor a, Tensor b) {
  const bool a_is_vector = a.sizes.size() == 1;
  const bool b_is_vector = b.sizes.size() == 1;
  if (a_is_vector) a.sizes.insert(a.sizes.begin(), 1);
  if (b_is_vector) b.sizes.push_back(1);
  const int64_t rows = a.sizes.end()[-2];
  const int64_t depth = a.sizes.back();
  const int64_t columns = b.sizes.back();
  const Sizes a_batch(a.sizes.begin(), a.sizes.end() - 2);
  const Sizes b_batch(b.sizes.begin(), b.sizes.end() - 2);

  Tensor result{CommonShape(a_batch, b_batch), {}};
  ForEachPosition(result.sizes, [&](size_t /*index*/, const Sizes& position) {
    const double* x = a.values.data() + IndexOf(position, a_batch) * rows * depth;
    const double* y = b.values.data() + IndexOf(position, b_batch) * depth * columns;
    for (int64_t i = 0; i < rows * columns; ++i) {
      const int64_t row = i / columns;
      const int64_t column = i % columns;
      double sum = 0;
      for (int64_t k = 0; k < depth; ++k) sum += x[row * depth + k] * y[k * columns + column];
      result.values.push_back(sum);
    }
  });
  if (!a_is_vector) result.sizes.push_back(rows);
  if (!b_is_vector) result.sizes.push_back(columns);
  return result;
}

Tensor Reduce(const Tensor& x, size_t first, size_t last, double start,
              const std::function<double(double, double)>& function) {
  Sizes sizes = x.sizes;
  for (size_t axis = first; axis < last; ++axis) sizes[axis] = 1;
  Tensor result = Filled(sizes, start);
  ForEachPosition(x.sizes, [&](size_t index, const Sizes& position) {
    double& total = result.values[IndexOf(position, sizes)];
    total = function(total, x.values[index]);
  });
  return result;
}

Tensor LogSoftmax(const Tensor& x, size_t first, size_t last) {
  const Tensor largest =
      Reduce(x, first, last, -HUGE_VAL, [](double a, double b) { return std::max(a, b); });
  const Tensor shifted = Combine(x, largest, std::minus());
  const Tensor sum =
      Reduce(shifted, first, last, 0, [](double total, double v) { return total + std::exp(v); });
  return Combine(shifted, sum, [](double v, double total) { return v - std::log(total); });
}

double Gelu(double x) { return x * std::erfc(-x / std::numbers::sqrt2) / 2; }

double GeluTanh(double x) {
  return x * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x))) / 2;
}

void ExpectKernel(KernelCall call, const std::vector<Tensor>& expected, double tolerance) {
  for (const Tensor& output : expected) {
    call.outputs.push_back(HostTensor::Blank(GS_FLOAT32, output.sizes));
  }
  std::string shapes;
  for (const HostTensor& input : call.inputs) shapes += StrCat(' ', MakeShape(input.sizes));

  std::vector<HostTensor> on_one_thread;
  for (Device* device : TestDevices()) {
    SCOPED_TRACE(StrCat(call.op, shapes, " on ", Describe(*device)));
    const auto outputs = RunKernel(OperatorTable<AddAllKernels>(), *device, call);
    if (device->thread_count == 1) on_one_thread = outputs;
    for (size_t i = 0; i < outputs.size(); ++i) {
      ASSERT_TRUE(IsClose(outputs[i].values<float>(), expected[i], tolerance)) << "output " << i;
      ASSERT_TRUE(outputs[i].bytes == on_one_thread[i].bytes) << "threads changed output " << i;
    }
  }
}

}  // namespace gs::cpu::test::exact

namespace gs::cpu::test {

Sizes Dice::Shape(int64_t rank, int64_t largest_size) {
  Sizes sizes(rank);
  for (int64_t& size : sizes) size = Between(1, largest_size);
  return sizes;
}

Sizes Dice::Permutation(size_t rank) {
  Sizes axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  std::shuffle(axes.begin(), axes.end(), engine_);
  return axes;
}

Sizes Dice::Shrink(Sizes sizes, size_t least_rank) {
  for (int64_t& size : sizes) {
    if (OneIn(3)) size = 1;
  }
  while (sizes.size() > least_rank && OneIn(3)) sizes.erase(sizes.begin());
  return sizes;
}

}  // namespace gs::cpu::test
