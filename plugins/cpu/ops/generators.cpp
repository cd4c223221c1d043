// Kernels that make a tensor out of sizes, or sizes out of a tensor.
#include <cstring>

#include "gearshift/cpp/shape_rules.hpp"
#include "ops/kernels.hpp"
#include "ops/loop_nest.hpp"
#include "ops/loops.hpp"
#include "ops/scalar.hpp"

namespace gs::cpu::ops {
namespace {

// Copies sizes as they are, since lowering also runs it on those that are not known yet.
struct ShapeKernel {
  explicit ShapeKernel(Node node) : window(node) {}

  void Run(const Launch& launch) const {
    const std::span<const int64_t> sizes = window.Of(launch.input(0).shape);
    std::copy(sizes.begin(), sizes.end(), Data<int64_t>(launch.output(0)));
  }

  ShapeWindow window;
};

struct SizeKernel {
  void Run(const Launch& launch) const {
    const gs_shape& shape = launch.input(0).shape;
    RequireSupport(IsStatic(shape), "only a run can count the elements of shape ", shape);
    *Data<int64_t>(launch.output(0)) = static_cast<int64_t>(ElementCount(shape));
  }
};

class ConstantOfShapeKernel {
 public:
  explicit ConstantOfShapeKernel(Node node) {
    if (const gs_tensor* value = node.Tensor("value")) {
      std::memcpy(value_.data(), Data<void>(*value), ElementBytes(value->type));
    }
  }

  LoopNest Prepare(const Launch& launch, size_t& /*workspace_bytes*/) const {
    return LoopNest::Broadcasting(launch.output(0).shape, {});
  }

  void Run(const Launch& launch, const LoopNest& nest) const {
    const gs_tensor& output = launch.output(0);
    auto value = value_;
    nest.Run(Device::From(launch.device()), CopyLoop(output.type),
             {Data<void>(output), {value.data()}});
  }

 private:
  ElementBits<sizeof(uint64_t)> value_{};
};

struct RangeKernel {
  using Types = TypeList<int64_t, int32_t, int16_t, float, double>;

  explicit RangeKernel(Node node) {
    const gs_type type = node.input(0).type;
    RequireSupport(WithType(Types{}, type, [](auto) { return true; }), "the CPU has no Range of ",
                   TypeName(type));
  }

  void Run(const Launch& launch) const {
    WithType(Types{}, launch.input(0).type, [&]<typename T>(T) {
      // An integer product may overflow on its way to a sum that does not.
      const auto start = Wrapping(*Data<T>(launch.input(0)));
      const auto delta = Wrapping(*Data<T>(launch.input(2)));
      const std::span<T> output = Elements<T>(launch.output(0));
      for (size_t i = 0; i < output.size(); ++i) {
        output[i] = static_cast<T>(start + static_cast<decltype(delta)>(i) * delta);
      }
    });
  }
};

}  // namespace

void AddGeneratorKernels(OperatorSet& set) {
  set.AddKernel<ShapeKernel>("cpu", "", "Shape");
  set.AddKernel<SizeKernel>("cpu", "", "Size");
  set.AddKernel<ConstantOfShapeKernel>("cpu", "", "ConstantOfShape");
  set.AddKernel<RangeKernel>("cpu", "", "Range");
}

}  // namespace gs::cpu::ops
