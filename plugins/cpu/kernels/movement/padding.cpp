// Pad, CenterCropPad and Tile, which is a Pad that wraps around. They write a row at a time.
#include "gearshift/ops/movement/pad.hpp"
#include "kernels/elements.hpp"
#include "kernels/kernels.hpp"

namespace gs::cpu::general {
namespace {

using ops::PadAxis, ops::PaddedAxes, ops::PaddedAxis, ops::PadMode;

// The last axis that changes runs along a row, and those after it make up a block.
class PaddingPlan {
 public:
  PaddingPlan(const gs_tensor& input, const PaddedAxes& axes, PadMode mode)
      : axes_(axes), mode_(mode), element_bytes_(ElementBytes(input.type)) {
    if (input.shape.rank == 0) axes_[0] = PadAxis(1, 0, 0);
    for (size_t axis = 0; axis < input.shape.rank; ++axis) {
      strides_[axis] = ElementCount(input.shape, axis + 1) * element_bytes_;
      const int64_t size = input.shape.sizes[axis];
      if (axes_[axis].kept != size || axes_[axis].size != size) last_ = axis;
    }
    block_bytes_ = ElementCount(input.shape, last_ + 1) * element_bytes_;
  }

  void Run(const Launch& launch, const void* constant) const {
    const auto* input = Data<const std::byte>(launch.input(0));
    const gs_tensor& output = launch.output(0);
    const size_t row_bytes = Bytes(axes_[last_].size);
    ForEachRow(Device::From(launch.device()), ElementCount(output.shape, 0, last_), row_bytes,
               [&](size_t row) {
                 std::byte* target = Data<std::byte>(output) + row * row_bytes;
                 if (const std::optional<size_t> offset = SourceOfRow(row)) {
                   WriteRow(target, input + *offset, constant);
                 } else {
                   Fill(target, row_bytes, constant);
                 }
               });
  }

 private:
  size_t Bytes(int64_t blocks) const { return static_cast<size_t>(blocks) * block_bytes_; }

  // Which of the kept elements a place of the output copies. Negative for the constant.
  int64_t Source(const PaddedAxis& axis, int64_t place) const {
    const int64_t index = place - axis.before;
    if (index >= 0 && index < axis.kept) return index;
    if (mode_ == PadMode::kConstant) return -1;
    if (mode_ == PadMode::kEdge || axis.kept == 1) return index < 0 ? 0 : axis.kept - 1;
    const int64_t period = mode_ == PadMode::kWrap ? axis.kept : 2 * (axis.kept - 1);
    const int64_t phase = (index % period + period) % period;
    return phase < axis.kept ? phase : period - phase;
  }

  // Where a row's kept blocks begin in the input. Nothing if the row is all constant.
  std::optional<size_t> SourceOfRow(size_t row) const {
    if (axes_[last_].kept == 0) return std::nullopt;
    size_t offset = Bytes(axes_[last_].first);
    auto rest = static_cast<int64_t>(row);
    for (size_t axis = last_; axis-- > 0;) {
      const int64_t source = Source(axes_[axis], rest % axes_[axis].size);
      if (source < 0) return std::nullopt;
      offset += static_cast<size_t>(axes_[axis].first + source) * strides_[axis];
      rest /= axes_[axis].size;
    }
    return offset;
  }

  void Fill(std::byte* target, size_t bytes, const void* constant) const {
    if (bytes == 0) return;
    std::memcpy(target, constant, element_bytes_);
    RepeatBytes({target, bytes}, element_bytes_);
  }

  void WriteRow(std::byte* target, const std::byte* source, const void* constant) const {
    const PaddedAxis& axis = axes_[last_];
    const int64_t after = axis.before + axis.kept;
    const auto border = [&](int64_t begin, int64_t end) {
      if (mode_ == PadMode::kConstant) {
        return Fill(target + Bytes(begin), Bytes(end - begin), constant);
      }
      for (int64_t place = begin; place < end; ++place) {
        std::memcpy(target + Bytes(place), source + Bytes(Source(axis, place)), block_bytes_);
      }
    };
    border(0, axis.before);
    std::memcpy(target + Bytes(axis.before), source, Bytes(axis.kept));
    if (mode_ == PadMode::kWrap) {
      RepeatBytes({target + Bytes(axis.before), Bytes(axis.size - axis.before)}, Bytes(axis.kept));
    } else {
      border(after, axis.size);
    }
  }

  PaddedAxes axes_;
  std::array<size_t, GS_MAX_RANK> strides_{};  // Of the input, in bytes.
  PadMode mode_;
  size_t element_bytes_;
  size_t block_bytes_ = 0;
  size_t last_ = 0;
};

struct PadKernel {
  explicit PadKernel(Node node)
      : op(node),
        constant(IsSmallType(node.input(0).type) ? AnyElement{}
                                                 : ElementOf(node.input(0).type, op.constant())) {}

  PaddingPlan Prepare(const Launch& launch, size_t& /*workspace_bytes*/) const {
    return {launch.input(0), op.Axes(launch), op.mode()};
  }

  void Run(const Launch& launch, const PaddingPlan& plan) const {
    plan.Run(launch, launch.HasInput(ops::Pad::kConstant)
                         ? Data<const void>(launch.input(ops::Pad::kConstant))
                         : constant.data());
  }

  ops::Pad op;
  AnyElement constant;
};

struct CenterCropPadKernel {
  PaddingPlan Prepare(const Launch& launch, size_t& /*workspace_bytes*/) const {
    const gs_tensor& input = launch.input(0);
    PaddedAxes axes;
    for (size_t axis = 0; axis < input.shape.rank; ++axis) {
      const int64_t growth = launch.output(0).shape.sizes[axis] - input.shape.sizes[axis];
      axes[axis] = PadAxis(input.shape.sizes[axis], growth / 2, growth - growth / 2);
    }
    return {input, axes, PadMode::kConstant};
  }

  void Run(const Launch& launch, const PaddingPlan& plan) const {
    plan.Run(launch, AnyElement{}.data());
  }
};

struct TileKernel {
  PaddingPlan Prepare(const Launch& launch, size_t& /*workspace_bytes*/) const {
    const gs_tensor& input = launch.input(0);
    PaddedAxes axes;
    for (size_t axis = 0; axis < input.shape.rank; ++axis) {
      axes[axis] = {.kept = input.shape.sizes[axis], .size = launch.output(0).shape.sizes[axis]};
    }
    return {input, axes, PadMode::kWrap};
  }

  void Run(const Launch& launch, const PaddingPlan& plan) const { plan.Run(launch, nullptr); }
};

}  // namespace

void AddPaddingKernels(OperatorSet& set) {
  set.AddKernel<PadKernel>("cpu", "", "Pad");
  set.AddKernel<CenterCropPadKernel>("cpu", "", "CenterCropPad");
  set.AddKernel<TileKernel>("cpu", "", "Tile");
}

}  // namespace gs::cpu::general
