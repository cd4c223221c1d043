// Runs one kernel on host tensors, as lowering would: claim, pack, prepare, launch.
//
//   for (gs::cpu::Device* device : TestDevices()) {
//     SCOPED_TRACE(Describe(*device));
//     const auto outputs = RunKernel(gs::OperatorTable<AddAllKernels>(), *device,
//                                    {.op = "Relu",
//                                     .inputs = {HostTensor::Of<float>({2}, {-1, 3})},
//                                     .outputs = {HostTensor::Blank(GS_FLOAT32, {2})}});
//     EXPECT_THAT(outputs[0].values<float>(), ElementsAre(0, 3));
//   }
#pragma once

#include <cstddef>
#include <cstring>
#include <functional>
#include <map>
#include <random>
#include <string>
#include <variant>
#include <vector>

#include "device.hpp"
#include "gearshift/cpp/operator.hpp"

namespace gs::cpu::test {

using Sizes = std::vector<int64_t>;

// HostTensor{} stands for an omitted input or output.
struct HostTensor {
  gs_type type = 0;
  Sizes sizes;
  std::vector<std::byte> bytes;
  bool constant = false;

  static HostTensor Blank(gs_type type, const Sizes& sizes);

  template <typename T>
  static HostTensor Of(const Sizes& sizes, const std::vector<T>& values) {
    HostTensor tensor = Blank(kTypeOf<T>, sizes);
    Require(values.size() * sizeof(T) == tensor.bytes.size(), "the values do not fill the shape");
    std::copy(values.begin(), values.end(), reinterpret_cast<T*>(tensor.bytes.data()));
    return tensor;
  }

  HostTensor AsConstant() const { return {type, sizes, bytes, true}; }

  template <typename T>
  std::vector<T> values() const {
    const auto* first = reinterpret_cast<const T*>(bytes.data());
    const size_t count = bytes.size() / sizeof(T);
    return std::vector<T>(first, first + count);
  }
};

// Floats that are uniform in [-1, 1].
HostTensor RandomTensor(const Sizes& sizes, std::mt19937& engine);

using AttributeValue =
    std::variant<int64_t, float, std::string, std::vector<int64_t>, std::vector<float>, HostTensor>;

struct KernelCall {
  std::string domain;
  std::string op;
  int64_t opset = 21;
  std::map<std::string, AttributeValue> attributes;
  std::vector<HostTensor> inputs;
  std::vector<HostTensor> outputs;  // Their types and sizes, which a shape function would set.
};

// Returns the outputs of the first kernel that claims the call. It runs twice: with every tensor
// and the workspace just before an inaccessible page, which leaves most of them unaligned, and then
// just after one. Throws gs::Error if the kernel declines or fails, writes outside its outputs,
// or gives different bytes the second time, as it does if it reads memory that it has not written.
std::vector<HostTensor> RunKernel(const gs_operators& table, Device& device,
                                  const KernelCall& call);

// Returns the launch alone, for timing. call and device outlive it.
std::function<void()> BindKernel(const gs_operators& table, Device& device, const KernelCall& call);

// Every available instruction set, with 1, 2 and 3 threads.
const std::vector<Device*>& TestDevices();

// Such as "avx2, 3 threads".
std::string Describe(const Device& device);

}  // namespace gs::cpu::test
