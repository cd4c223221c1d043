// Tensor operations as plain loops in double precision, which tests compose as the unfused graph
// would, and the comparison of a tuned kernel with their result.
#pragma once

#include <functional>
#include <vector>

#include "harness.hpp"

namespace gs::cpu::test::exact {

struct Tensor {
  Sizes sizes;
  std::vector<double> values;
};

Tensor From(const HostTensor& floats);
Tensor Map(Tensor x, const std::function<double(double)>& function);
Tensor Transpose(const Tensor& x, const Sizes& permutation);

// These broadcast as NumPy does.
Tensor Combine(const Tensor& a, const Tensor& b,
               const std::function<double(double, double)>& function);
Tensor MatMul(Tensor a, Tensor b);

// Over the axes from first up to last, which keep a size of 1.
Tensor Reduce(const Tensor& x, size_t first, size_t last, double start,
              const std::function<double(double, double)>& function);
Tensor LogSoftmax(const Tensor& x, size_t first, size_t last);

double Gelu(double x);
double GeluTanh(double x);

// Runs a tuned kernel on every test device. Each element must be within tolerance * (1 + its size)
// of the expected one, NaN and infinities must match, and threads must change no bit.
void ExpectKernel(KernelCall call, const std::vector<Tensor>& expected, double tolerance = 1e-5);

}  // namespace gs::cpu::test::exact

namespace gs::cpu::test {

// A seeded source of test cases.
class Dice {
 public:
  explicit Dice(unsigned seed) : engine_(seed) {}

  int64_t Between(int64_t low, int64_t high) {
    return std::uniform_int_distribution<int64_t>(low, high)(engine_);
  }
  bool OneIn(int64_t count) { return Between(1, count) == 1; }
  HostTensor Floats(const Sizes& sizes) { return RandomTensor(sizes, engine_); }

  Sizes Shape(int64_t rank, int64_t largest_size);
  Sizes Permutation(size_t rank);
  // A shape that broadcasts to the given one: some sizes become 1, and leading axes may go.
  Sizes Shrink(Sizes sizes, size_t least_rank = 0);

 private:
  std::mt19937 engine_;
};

}  // namespace gs::cpu::test
