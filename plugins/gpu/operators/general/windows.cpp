// Convolutions, as products whose left operand is never written out, and pools.
#include "gearshift/ops/windows/conv.hpp"
#include "gearshift/ops/windows/pool.hpp"
#include "operators/general/copies.hpp"
#include "operators/general/multiplication.hpp"

namespace gs::gpu::general {
namespace {

struct WindowClaim : Claim {
  explicit WindowClaim(Node node) : Claim(node, kDeviceFloats) {
    RequireSupport(node.input(0).shape.rank <= 5, "the GPU kernel takes at most 3 spatial axes");
  }
};

Sliding SlidingOf(const Window& window, int64_t channels, int64_t group_channels) {
  Sliding sliding{{}, DivisorOf(channels), DivisorOf(group_channels)};
  const size_t missing = std::size(sliding.axes) - window.rank;
  for (size_t i = 0; i < std::size(sliding.axes); ++i) {
    const WindowAxis axis =
        i < missing ? WindowAxis{.pixels = 1, .places = 1} : window.axis[i - missing];
    RequireSupport(axis.pad_before + axis.pixels + axis.pad_after + axis.stride <= INT32_MAX,
                   "the GPU kernel takes padded sizes below 2^31");
    sliding.axes[i] = {DivisorOf(axis.places),          DivisorOf(axis.taps),
                       static_cast<int>(axis.pixels),   static_cast<int>(axis.stride),
                       static_cast<int>(axis.dilation), static_cast<int>(axis.pad_before),
                       static_cast<int>(axis.pad_after)};
  }
  return sliding;
}

// Makes an image of [batch, channels, pixels...] channels-last. It serves for weights too.
StridedCopy ToChannelsLast(const Launch& launch, const gs_tensor& image) {
  const gs_shape& shape = image.shape;
  return StridedCopy::Transposing(launch, image.type, shape.sizes[0], shape.sizes[1],
                                  SizeOf(shape, 2));
}

class ConvKernelBase : WindowClaim {
 public:
  explicit ConvKernelBase(Node node) : WindowClaim(node), op_(node) {
    RequireSupport(op_.activation.kind <= ops::ConvActivation::Kind::kRelu,
                   "the GPU kernel has no activation but relu");
  }

 protected:
  using enum ops::Conv::Input;

  // Of channels-last images, and weights of [filters, taps, channels].
  Multiplication Convolving(const Launch& launch, size_t& workspace_bytes) const {
    const gs_shape& x = launch.input(kX).shape;
    const gs_shape& w = launch.input(kWeights).shape;
    const Window window = op_.WindowOf(x, w);
    const auto places = static_cast<int64_t>(window.place_count());
    const int64_t filters = w.sizes[0] / op_.groups;
    ProductForm form(x.sizes[0] * places, SizeOf(w, 1), filters);
    form.transposes_b = true;
    form.product.y_row_step = SizeOf(w, 0, 1);
    form.product.applies_last_relu =
        op_.activation.kind == ops::ConvActivation::Kind::kRelu ? 1 : 0;
    AddOuterAxis(form.matrices, op_.groups, {w.sizes[1], filters * SizeOf(w, 1), filters});
    const auto is_pointwise = [](const WindowAxis& axis) {
      return axis.taps == 1 && axis.stride == 1 && axis.places == axis.pixels;
    };
    if (op_.groups > 1 || !std::ranges::all_of(window.axes(), is_pointwise)) {
      form.window = SlidingOf(window, op_.layout.Channels(x), w.sizes[1]);
    }
    if (!launch.HasInput(kResidual)) return {launch, form, workspace_bytes};
    return Multiplication::Adding(launch, form, op_.Convolved(x, w), launch.input(kResidual).shape,
                                  workspace_bytes);
  }

 private:
  ops::Conv op_;
};

struct ChannelsLastConvKernel : ConvKernelBase {
  explicit ChannelsLastConvKernel(Node node) : ConvKernelBase(node) {
    RequireSupport(node.IsConstant(kWeights), "the GPU kernel needs constant weights");
  }

  void DescribeWeight(const Launch& launch, size_t input, gs_weight_form& form) const {
    const gs_tensor& weights = launch.input(kWeights);
    if (input != kWeights || std::min(SizeOf(weights.shape, 1, 2), SizeOf(weights.shape, 2)) <= 1)
      return;
    StrCat("gpu/filters/", TypeName(weights.type), '/', weights.shape.sizes[1], 'x',
           SizeOf(weights.shape, 2))
        .copy(form.layout, sizeof(form.layout) - 1);
    form.packed_bytes = ByteSize(weights);
  }

  void PackWeight(const Launch& launch, size_t input, gs_memory target) const {
    const gs_tensor& weights = launch.input(input);
    const TemporaryBlock stored(launch, ByteSize(weights));
    UploadNow(launch, {Data<const std::byte>(weights), ByteSize(weights)}, stored.memory());
    ToChannelsLast(launch, weights).Run(launch, stored.memory(), target);
  }

  Multiplication Prepare(const Launch& launch, size_t& workspace_bytes) const {
    return Convolving(launch, workspace_bytes);
  }

  void Run(const Launch& launch, const Multiplication& plan) const {
    plan.Run(launch,
             {launch.input(kX).memory, launch.input(kWeights).memory, OptionalInput(launch, kBias),
              OptionalInput(launch, kResidual), launch.output(0).memory});
  }
};

// It is left for weights that only a run can tell, and turns them and the images in every run.
struct ConvKernel : ConvKernelBase {
  struct Turn {
    StridedCopy copy;
    size_t offset;  // Of the channels-last form, in the workspace.
  };

  struct Plan {
    Turn x, weights, y;
    Multiplication convolving;
  };

  using ConvKernelBase::ConvKernelBase;

  Plan Prepare(const Launch& launch, size_t& workspace_bytes) const {
    const auto turn = [&](const gs_tensor& image) {
      return Turn{ToChannelsLast(launch, image), TakeWorkspace(workspace_bytes, ByteSize(image))};
    };
    gs_tensor y = launch.output(0);
    y.shape = MakeShape({y.shape.sizes[0], SizeOf(y.shape, 2), y.shape.sizes[1]});
    return {turn(launch.input(kX)), turn(launch.input(kWeights)), turn(y),
            Convolving(launch, workspace_bytes)};
  }

  void Run(const Launch& launch, const Plan& plan) const {
    const auto at = [&](const Turn& turn) { return Advanced(launch.workspace(), turn.offset); };
    plan.x.copy.Run(launch, launch.input(kX).memory, at(plan.x));
    plan.weights.copy.Run(launch, launch.input(kWeights).memory, at(plan.weights));
    plan.convolving.Run(
        launch, {at(plan.x), at(plan.weights), OptionalInput(launch, kBias), {}, at(plan.y)});
    plan.y.copy.Run(launch, at(plan.y), launch.output(0).memory);
  }
};

// With channels first, each channel is an image of its own.
struct PoolKernel : WindowClaim {
  struct Plan {
    Program* program;
    Sliding window;
  };

  explicit PoolKernel(Node node) : WindowClaim(node), op(node) {
    RequireSupport(!node.HasOutput(ops::Pool::kIndices), "the GPU kernel gives no indices");
  }

  Plan Prepare(const Launch& launch, size_t& /*workspace_bytes*/) const {
    const gs_shape& x = launch.input(0).shape;
    return {TypedProgram(launch, "general/pool.cl", "Pool"),
            SlidingOf(op.window.Over(op.layout.Extent(x), op.window.kernel()),
                      op.layout.channels_last() ? op.layout.Channels(x) : 1, 1)};
  }

  void Run(const Launch& launch, const Plan& plan) const {
    const int mean = op.counts_padding ? kMeanWithPadding : kMeanOfImage;
    const size_t count = SizeOf(launch.output(0).shape);
    Queue(launch, plan.program, GridOfItems(count),
          {launch.input(0), launch.output(0), Argument::Of(plan.window), count,
           op.kind == ops::Pool::Kind::kMax ? int{kLargestTap} : mean});
  }

  ops::Pool op;
};

const Family kWindowFamily([](Kernels& kernels) {
  kernels.Add<ConvKernel>("", {"Conv"});
  kernels.Add<ChannelsLastConvKernel>("gearshift", {"ChannelsLastConv"});
  kernels.Add<PoolKernel>("", {"MaxPool", "AveragePool"});
  kernels.Add<PoolKernel>("gearshift", {"ChannelsLastMaxPool", "ChannelsLastAveragePool"});
});

}  // namespace
}  // namespace gs::gpu::general
