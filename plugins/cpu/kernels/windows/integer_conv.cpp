// The convolutions of bytes, in all their spellings. Pixels are multiplied as uint8 and filters as
// int8, and what the zero points add to a sum is taken off after it.
#include "kernels/kernels.hpp"
#include "kernels/quantisation/dynamic.hpp"
#include "kernels/windows/integer_filters.hpp"
#include "kernels/windows/turning.hpp"
#include "products/narrow/stored.hpp"

namespace gs::cpu {
namespace {

class IntegerConvKernel : public FloatKernel {
 public:
  struct Plan {
    IntegerFilters filters;
    Patches patches;
    TurnedImage x, y;
    // Offsets in the workspace.
    size_t rounded_x, packed, scratch, row_sums, zeros, terms, scales, bias;
  };

  IntegerConvKernel(Node node, gs_device* device)
      : FloatKernel(device),
        op_(node),
        packs_at_load_(node.IsConstant(op_.inputs.w) &&
                       ElementCount(node.input(op_.inputs.w).shape) > 0) {}

  void DescribeWeight(const Launch& launch, size_t input, gs_weight_form& form) const {
    if (input != op_.inputs.w || !packs_at_load_) return;
    const IntegerFilters filters = FiltersOf(launch);
    StrCat("filters/", TypeName(launch.input(input).type), '/', filters.sizes())
        .copy(form.layout, sizeof(form.layout) - 1);
    form.packed_bytes = filters.packed_count() * sizeof(int32_t);
  }

  void PackWeight(const Launch& launch, size_t input, gs_memory target) const {
    FiltersOf(launch).Pack(Device::From(launch.device()), launch.input(input),
                           gs_memory_address(target));
  }

  Plan Prepare(const Launch& launch, size_t& workspace_bytes) const {
    const gs_tensor& x = launch.input(0);
    const IntegerFilters filters = FiltersOf(launch);
    const Patches patches(
        Device::From(launch.device()), filters.sizes(),
        op_.WindowOf(x.shape, launch.input(op_.inputs.w).shape), ElementCount(x.shape, 0, 1),
        {.element_bytes = 1, .unit_bytes = 4, .flip = x.type == GS_INT8 ? kSignFlip : uint8_t{0}});
    const size_t by_channel = filters.count() + kChannelSlack;
    WorkspaceLayout workspace;
    const Plan plan{
        .filters = filters,
        .patches = patches,
        .x = {op_.layout, x, workspace},
        .y = {op_.layout, launch.output(0), workspace},
        .rounded_x =
            workspace.AddArrayOf<uint8_t>(x.type == GS_FLOAT32 ? ElementCount(x.shape) : 0),
        .packed = workspace.Add(packs_at_load_ ? 0 : filters.packed_count()),
        .scratch =
            workspace.AddArrayOf<uint8_t>(filters.is_depthwise() ? 0 : patches.scratch_bytes()),
        .row_sums = workspace.Add(patches.strip_threads() * patches.longest_strip()),
        .zeros = workspace.Add(by_channel),
        .terms = workspace.Add(by_channel),
        .scales = workspace.Add(by_channel),
        .bias = workspace.Add(by_channel)};
    workspace_bytes = workspace.bytes();
    return plan;
  }

  void Run(const Launch& launch, const Plan& plan) const {
    Device& device = Device::From(launch.device());
    const gs_tensor& w = launch.input(op_.inputs.w);
    auto* packed = packs_at_load_ ? Data<int32_t>(w) : Scratch<int32_t>(launch, plan.packed);
    if (!packs_at_load_) plan.filters.Pack(device, w, packed);

    Operands operands{.x = ReadImage(launch, plan),
                      .packed = packed,
                      .activation = {instruction_set(), op_.activation}};
    operands.has_zeros = WriteZeros(launch, plan);
    operands.finish = WriteFinish(launch, plan, operands);
    if (plan.filters.is_depthwise()) {
      device.ParallelRanges(
          plan.patches.row_count(), GrainOfSteps(plan.filters.packed_count() / 4),
          [&](size_t begin, size_t end) { RunDepthwise(launch, plan, operands, {begin, end}); });
    } else {
      plan.patches.ForEachStrip(device, [&](Interval rows, size_t thread) {
        RunStrip(launch, plan, operands, rows, thread);
      });
    }
    plan.y.Write(launch, launch.output(0));
  }

 private:
  using Result = ops::IntegerConv::Result;

  struct Image {
    const uint8_t* data;
    bool is_signed;
    float zero;
    float scale;

    uint8_t unsigned_zero() const {
      return static_cast<uint8_t>(is_signed ? zero + kSignFlip : zero);
    }
  };

  struct Operands {
    Image x;
    const int32_t* packed;
    ImageActivation activation;
    bool has_zeros;  // Of filters.
    SumFinish finish;

    void ApplyCurve(Interval rows) const {
      if (finish.result != Result::kReals) return;
      activation.ApplyCurve({static_cast<float*>(finish.y) + rows.begin * finish.channels,
                             rows.size() * finish.channels});
    }
  };

  template <typename T>
  static T* Scratch(const Launch& launch, size_t offset) {
    return reinterpret_cast<T*>(Workspace(launch) + offset);
  }

  // Of an input that has one element, or one for each filter.
  static size_t StepOf(const gs_tensor& parameter) {
    return ElementCount(parameter.shape) == 1 ? 0 : 1;
  }

  IntegerFilters FiltersOf(Node node) const {
    return IntegerFilters({instruction_set(), op_, node.input(op_.inputs.w).shape});
  }

  Image ReadImage(const Launch& launch, const Plan& plan) const {
    const gs_tensor& x = launch.input(0);
    if (x.type != GS_FLOAT32) {
      return {plan.x.Read<uint8_t>(launch, x), x.type == GS_INT8,
              ReadScalar(launch, op_.inputs.x_zero, 0), ReadScalar(launch, op_.inputs.x_scale, 1)};
    }
    auto* rounded = Scratch<uint8_t>(launch, plan.rounded_x);
    const Rounding rounding =
        QuantiseDynamically(Device::From(launch.device()),
                            {plan.x.Read<float>(launch, x), ElementCount(x.shape)}, rounded);
    return {rounded, false, rounding.zero, rounding.scale};
  }

  // Those of the packed filters. False if all are zero.
  bool WriteZeros(const Launch& launch, const Plan& plan) const {
    const std::span zeros(Scratch<int32_t>(launch, plan.zeros), plan.filters.count());
    const uint8_t flip = launch.input(op_.inputs.w).type == GS_UINT8 ? kSignFlip : 0;
    const uint8_t none = 0;
    const bool is_given = launch.HasInput(op_.inputs.w_zero);
    const uint8_t* given = is_given ? Data<uint8_t>(launch.input(op_.inputs.w_zero)) : &none;
    const size_t step = is_given ? StepOf(launch.input(op_.inputs.w_zero)) : 0;
    for (size_t i = 0; i < zeros.size(); ++i) {
      zeros[i] = int32_t{static_cast<uint8_t>(given[i * step] ^ flip ^ kSignFlip)} - kSignFlip;
    }
    return std::ranges::any_of(zeros, [](int32_t zero) { return zero != 0; });
  }

  // The bias, and all that the zero points add but for the part that differs from row to row.
  const int32_t* WriteTerms(const Launch& launch, const Plan& plan,
                            const Operands& operands) const {
    const IntegerFilters& filters = plan.filters;
    const std::span terms(Scratch<int32_t>(launch, plan.terms), filters.count());
    if (op_.result == Result::kBytes && launch.HasInput(op_.inputs.bias)) {
      std::ranges::copy(Elements<const int32_t>(launch.input(op_.inputs.bias)), terms.begin());
    } else {
      std::ranges::fill(terms, 0);
    }
    if (filters.is_depthwise()) return terms.data();
    const int32_t* sums = operands.packed + filters.sums_offset();
    const auto* zeros = Scratch<int32_t>(launch, plan.zeros);
    const auto depth = static_cast<int64_t>(filters.sizes().depth());
    const int64_t x_zero = operands.x.unsigned_zero();
    for (size_t i = 0; i < terms.size(); ++i) {
      terms[i] = static_cast<int32_t>(terms[i] - x_zero * (sums[i] - depth * zeros[i]));
    }
    return terms.data();
  }

  SumFinish WriteFinish(const Launch& launch, const Plan& plan, const Operands& operands) const {
    const gs_tensor& y = launch.output(0);
    const size_t count = plan.filters.count();
    float* scales = Workspace(launch) + plan.scales;
    float* bias = Workspace(launch) + plan.bias;
    SumFinish finish{.result = op_.result,
                     .terms = WriteTerms(launch, plan, operands),
                     .scales = scales,
                     .bias = bias,
                     .lowest = operands.activation.lowest(),
                     .highest = operands.activation.highest(),
                     .y = plan.y.Address<void>(launch, y),
                     .channels = count};
    if (op_.result == Result::kSums) return finish;

    const float* given = Input(launch, op_.inputs.w_scale);
    const size_t step = StepOf(launch.input(op_.inputs.w_scale));
    const float x_scale = operands.x.scale;
    const float y_scale = ReadScalar(launch, op_.inputs.y_scale, 1);
    for (size_t i = 0; i < count; ++i) scales[i] = x_scale * given[i * step] / y_scale;
    std::fill_n(scales + count, kChannelSlack, 0.0F);
    if (op_.result == Result::kBytes) {
      finish.rounding = RoundingTo(y.type, 1, ReadScalar(launch, op_.inputs.y_zero, 0));
      return finish;
    }
    std::fill_n(bias, count + kChannelSlack, 0.0F);
    if (launch.HasInput(op_.inputs.bias)) std::copy_n(Input(launch, op_.inputs.bias), count, bias);
    return finish;
  }

  void RunDepthwise(const Launch& launch, const Plan& plan, const Operands& operands,
                    Interval rows) const {
    const auto convolve = IntegerVisionRoutinesFor(instruction_set()).convolve_channels;
    const ByteChannels channels{operands.x.data, operands.x.is_signed, operands.x.zero,
                                reinterpret_cast<const float*>(operands.packed),
                                Scratch<int32_t>(launch, plan.zeros)};
    ForEachPlaceRun(plan.patches.window(), rows, [&](const PlaceRun& run, const WindowCursor&) {
      convolve(channels, run, operands.finish);
      operands.ApplyCurve(run.places);
    });
  }

  void RunStrip(const Launch& launch, const Plan& plan, const Operands& operands, Interval rows,
                size_t thread) const {
    const IntegerVisionRoutines& routines = IntegerVisionRoutinesFor(instruction_set());
    const Filters& sizes = plan.filters.sizes();
    const Patches& patches = plan.patches;
    auto* row_sums = Scratch<int32_t>(launch, plan.row_sums) + thread * patches.longest_strip();
    const bool shares_panels = !patches.shares_strips() &&
                               IsWorthSharing({rows.size(), plan.filters.quads(), sizes.outputs});
    for (size_t group = 0; group < sizes.groups; ++group) {
      const Patches::Rows a = patches.Of(operands.x.data, group, rows, operands.x.unsigned_zero(),
                                         Workspace(launch) + plan.scratch, thread);
      if (operands.has_zeros) routines.sum_rows(a, rows.size(), sizes.depth(), row_sums);
      const auto multiply = [&](size_t panel, size_t /*thread*/) {
        const size_t column = panel * routines.panel_columns;
        const size_t channel = group * sizes.outputs + column;
        routines.multiply(instruction_set(),
                          {.a = a,
                           .rows = rows,
                           .quads = plan.filters.quads(),
                           .panel = operands.packed + plan.filters.PanelOffset(group, column),
                           .channels = {channel, channel + std::min(routines.panel_columns,
                                                                    sizes.outputs - column)},
                           .row_sums = operands.has_zeros ? row_sums : nullptr,
                           .zeros = Scratch<int32_t>(launch, plan.zeros)},
                          operands.finish);
      };
      Device::From(launch.device())
          .ParallelForIf(shares_panels, DivideUp(sizes.outputs, routines.panel_columns), multiply);
    }
    operands.ApplyCurve(rows);
  }

  ops::IntegerConv op_;
  bool packs_at_load_;
};

}  // namespace

void AddIntegerConvKernels(OperatorSet& set) {
  set.AddKernel<IntegerConvKernel>("cpu", "", "ConvInteger");
  set.AddKernel<IntegerConvKernel>("cpu", "", "QLinearConv");
  set.AddKernel<IntegerConvKernel>("cpu", "com.microsoft", "QLinearConv");
  set.AddKernel<IntegerConvKernel>("cpu", "gearshift", "DynamicConv");
  set.AddKernel<IntegerConvKernel>("cpu", "gearshift", "ChannelsLastDynamicConv");
}

}  // namespace gs::cpu
