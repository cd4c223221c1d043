// Kernels that make a tensor out of sizes, or sizes out of a tensor.
#include <cstring>

#include "gearshift/ops/movement/generators.hpp"
#include "gearshift/ops/movement/range.hpp"
#include "gearshift/ops/movement/shape.hpp"
#include "kernels/elements.hpp"
#include "kernels/kernels.hpp"

namespace gs::cpu::general {
namespace {

// Copies sizes as they are, since lowering also runs it on those that are not known yet.
struct ShapeKernel {
  explicit ShapeKernel(Node node) : op(node) {}

  void Run(const Launch& launch) const {
    const std::span<const int64_t> sizes = op.Reported(launch.input(0).shape);
    std::copy(sizes.begin(), sizes.end(), Data<int64_t>(launch.output(0)));
  }

  ops::Shape op;
};

struct SizeKernel {
  void Run(const Launch& launch) const {
    const gs_shape& shape = launch.input(0).shape;
    RequireSupport(IsStatic(shape), "only a run can count the elements of shape ", shape);
    *Data<int64_t>(launch.output(0)) = static_cast<int64_t>(ElementCount(shape));
  }
};

struct ConstantOfShapeKernel {
  explicit ConstantOfShapeKernel(Node node) : op(node) {}

  void Run(const Launch& launch) const {
    FillTensor(Device::From(launch.device()), launch.output(0), &op.element);
  }

  ops::ConstantOfShape op;
};

struct EyeLikeKernel {
  explicit EyeLikeKernel(Node node)
      : k(ops::EyeLike(node).diagonal), one(ElementOf(node.output(0).type, 1)) {}

  void Run(const Launch& launch) const {
    const gs_tensor& output = launch.output(0);
    FillTensor(Device::From(launch.device()), output, AnyElement{}.data());
    const int64_t rows = output.shape.sizes[0];
    const int64_t columns = output.shape.sizes[1];
    const int64_t shift = std::clamp(k, -rows, columns);
    const size_t bytes = ElementBytes(output.type);
    for (int64_t row = std::max<int64_t>(-shift, 0); row < std::min(rows, columns - shift); ++row) {
      const auto place = static_cast<size_t>(row * columns + row + shift);
      std::memcpy(Data<std::byte>(output) + place * bytes, one.data(), bytes);
    }
  }

  int64_t k;
  AnyElement one;
};

struct OneHotKernel {
  using enum ops::OneHot::Input;

  explicit OneHotKernel(Node node)
      : axis(ResolveAxis(ops::OneHot(node).axis, node.input(kIndices).shape.rank + 1)) {}

  size_t Prepare(const Launch& launch, size_t& workspace_bytes) const {
    const size_t count = ElementCount(launch.input(kIndices).shape);
    workspace_bytes = count * sizeof(int64_t);
    return count;
  }

  void Run(const Launch& launch, size_t count) const {
    auto* indices = static_cast<int64_t*>(gs_memory_address(launch.workspace()));
    ConvertElements(launch.input(kIndices).type, Data<void>(launch.input(kIndices)), GS_INT64,
                    indices, count);

    const gs_tensor& output = launch.output(0);
    const size_t bytes = ElementBytes(output.type);
    const auto* off = Data<const std::byte>(launch.input(kValues));
    FillTensor(Device::From(launch.device()), output, off);
    const int64_t depth = output.shape.sizes[axis];
    const size_t inner = ElementCount(output.shape, axis + 1);
    for (size_t i = 0; i < count; ++i) {
      const int64_t index = indices[i] < 0 ? indices[i] + depth : indices[i];
      if (index < 0 || index >= depth) continue;
      const size_t line = i / inner * static_cast<size_t>(depth) + static_cast<size_t>(index);
      std::memcpy(Data<std::byte>(output) + (line * inner + i % inner) * bytes, off + bytes, bytes);
    }
  }

  size_t axis;
};

struct RangeKernel {
  using Types = TypeList<int64_t, int32_t, int16_t, float, double>;

  explicit RangeKernel(Node node) {
    const gs_type type = node.input(ops::Range::kStart).type;
    RequireSupport(WithType(Types{}, type, [](auto) { return true; }), "the CPU has no Range of ",
                   TypeName(type));
  }

  void Run(const Launch& launch) const {
    WithType(Types{}, launch.input(ops::Range::kStart).type, [&]<typename T>(T) {
      // An integer product may overflow on its way to a sum that does not.
      const auto start = Wrapping(*Data<T>(launch.input(ops::Range::kStart)));
      const auto delta = Wrapping(*Data<T>(launch.input(ops::Range::kDelta)));
      const std::span<T> output = Elements<T>(launch.output(0));
      for (size_t i = 0; i < output.size(); ++i) {
        output[i] = static_cast<T>(start + static_cast<decltype(delta)>(i) * delta);
      }
    });
  }
};

struct FailKernel {
  void Run(const Launch& launch) const { Fail(GS_INVALID_ARGUMENT, ops::Failure::Message(launch)); }
};

}  // namespace

void AddGeneratorKernels(OperatorSet& set) {
  set.AddKernel<ShapeKernel>("cpu", "", "Shape");
  set.AddKernel<SizeKernel>("cpu", "", "Size");
  set.AddKernel<ConstantOfShapeKernel>("cpu", "", "ConstantOfShape");
  set.AddKernel<EyeLikeKernel>("cpu", "", "EyeLike");
  set.AddKernel<OneHotKernel>("cpu", "", "OneHot");
  set.AddKernel<RangeKernel>("cpu", "", "Range");
  set.AddKernel<FailKernel>("cpu", "gearshift", "Fail");
}

}  // namespace gs::cpu::general
