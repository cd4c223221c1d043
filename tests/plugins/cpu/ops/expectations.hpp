// Plain loops over coordinates, and short ways to call a general kernel.
#pragma once

#include <gmock/gmock.h>

#include <cmath>
#include <functional>
#include <limits>
#include <numeric>
#include <random>

#include "all_kernels.hpp"
#include "harness.hpp"

namespace gs::cpu::test {

using Attributes = std::map<std::string, AttributeValue>;

inline constexpr float kInfinity = std::numeric_limits<float>::infinity();
inline constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

inline size_t CountOf(const Sizes& sizes) { return ElementCount(MakeShape(sizes)); }

template <typename T>
HostTensor List(const std::vector<T>& values) {
  return HostTensor::Of<T>({std::ssize(values)}, values);
}

template <typename T>
HostTensor Scalar(T value) {
  return HostTensor::Of<T>({}, {value});
}

inline int64_t Between(std::mt19937& random, int64_t low, int64_t high) {
  return std::uniform_int_distribution<int64_t>(low, high)(random);
}

// Mostly tiny sizes, so that axes vanish and merge, and one that leaves a ragged last vector.
inline Sizes RandomSizes(std::mt19937& random, int64_t min_rank = 0) {
  Sizes sizes(Between(random, min_rank, 5));
  for (int64_t& size : sizes) size = Between(random, 1, 3);
  if (!sizes.empty()) sizes[random() % sizes.size()] = Between(random, 1, 37);
  return sizes;
}

// A shape that broadcasts to this one.
inline Sizes Shrunk(Sizes sizes, std::mt19937& random) {
  if (random() % 3 == 0)
    sizes.erase(sizes.begin(), sizes.end() - Between(random, 0, std::ssize(sizes)));
  for (int64_t& size : sizes) size = random() % 3 == 0 ? 1 : size;
  return sizes;
}

// Whole numbers, so that sums and products are exact in any order.
template <typename T>
HostTensor RandomWhole(const Sizes& sizes, std::mt19937& random, int low = -9, int high = 9) {
  std::vector<T> values(CountOf(sizes));
  for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<T>(Between(random, low, high));
  return HostTensor::Of<T>(sizes, values);
}

// Calls body(place, index) for each element, in row-major order.
inline void ForEachPlace(const Sizes& sizes,
                         const std::function<void(const Sizes&, size_t)>& body) {
  Sizes place(sizes.size());
  for (size_t index = 0, count = CountOf(sizes); index < count; ++index) {
    body(place, index);
    for (size_t axis = sizes.size(); axis-- > 0;) {
      if (++place[axis] < sizes[axis]) break;
      place[axis] = 0;
    }
  }
}

// The index of the element that broadcasting puts at this place.
inline size_t IndexAt(const Sizes& sizes, const Sizes& place) {
  int64_t index = 0;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    index = index * sizes[axis] + place[place.size() - sizes.size() + axis] % sizes[axis];
  }
  return static_cast<size_t>(index);
}

template <typename T>
T ValueAt(const HostTensor& tensor, const Sizes& place) {
  return reinterpret_cast<const T*>(tensor.bytes.data())[IndexAt(tensor.sizes, place)];
}

template <typename T>
HostTensor Tabulate(const Sizes& sizes, const std::function<T(const Sizes&)>& value_at) {
  HostTensor tensor = HostTensor::Blank(kTypeOf<T>, sizes);
  ForEachPlace(sizes, [&](const Sizes& place, size_t index) {
    reinterpret_cast<T*>(tensor.bytes.data())[index] = value_at(place);
  });
  return tensor;
}

inline std::vector<HostTensor> RunGeneral(Device& device, const KernelCall& call) {
  return RunKernel(OperatorTable<AddAllKernels>(), device, call);
}

// All NaNs are alike, and so are the two zeros.
inline bool SameElements(const HostTensor& a, const HostTensor& b) {
  if (a.bytes == b.bytes || a.type != GS_FLOAT32) return a.bytes == b.bytes;
  return std::ranges::equal(a.values<float>(), b.values<float>(), [](float x, float y) {
    return x == y || (std::isnan(x) && std::isnan(y));
  });
}

// Every device must give the call's outputs exactly.
inline void ExpectOutputs(const KernelCall& call) {
  for (Device* device : TestDevices()) {
    if (std::ranges::equal(RunGeneral(*device, call), call.outputs, SameElements)) continue;
    FAIL() << call.op << " of " << TypeName(call.inputs[0].type)
           << StrCat(MakeShape(call.inputs[0].sizes)) << " is wrong on " << Describe(*device);
  }
}

inline void ExpectOutput(const std::string& op, const std::vector<HostTensor>& inputs,
                         const HostTensor& expected, const Attributes& attributes = {}) {
  ExpectOutputs({.op = op, .attributes = attributes, .inputs = inputs, .outputs = {expected}});
}

inline void ExpectError(const KernelCall& call, gs_code code, const std::string& message) {
  const OwnedStatus failure(Guard([&] { RunGeneral(*TestDevices()[0], call); }));
  ASSERT_NE(failure, nullptr) << call.op;
  EXPECT_EQ(failure->code, code);
  EXPECT_THAT(failure->message, ::testing::HasSubstr(message));
}

}  // namespace gs::cpu::test
