// gearshift.Attention, whose tensors may be in any order and may broadcast.
#include <utility>

#include "attention/cache.hpp"
#include "attention/kernels.hpp"
#include "attention/mask.hpp"

namespace gs::cpu {
namespace {

HeadAxes InverseAxes(const HeadAxes& permutation) {
  HeadAxes inverse{};
  for (size_t i = 0; i < permutation.size(); ++i) inverse[permutation[i]] = i;
  return inverse;
}

ZeroRows ZeroRowsOf(Node node) {
  if (node.Int("nan_to_zero", 0) != 0) return ZeroRows::kAllNan;
  return node.Int("masked_to_zero", 0) != 0 ? ZeroRows::kFullyMasked : ZeroRows::kNone;
}

class FusedAttentionKernel : public FloatKernel {
 public:
  struct Plan {
    MaskPlan mask;
    AttentionPlan attention;
  };

  FusedAttentionKernel(Node node, gs_device* device)
      : FloatKernel(node, device,
                    Inputs({kVisible}) | (IsBoolean(node, kMask) ? Inputs({kMask}) : 0)),
        rule_{.scale = node.Float("scale", 1), .zero_rows = ZeroRowsOf(node)},
        mask_value_(node.Float("mask_value", kNoWeight)),
        cache_(node, kPastKey),
        axes_{ReadHeadAxes(node, "q_perm"), ReadHeadAxes(node, "k_perm"),
              ReadHeadAxes(node, "v_perm")},
        output_axes_(InverseAxes(ReadHeadAxes(node, "output_perm"))) {
    RequireSupport(rule_.scale != 0, "the cpu kernel takes no scale of zero");
    std::swap(axes_[kK][kRow], axes_[kK][kColumn]);  // k_perm makes each key a column.
  }

  Plan Prepare(const Launch& launch, size_t& workspace_bytes) const {
    // The output has the true sizes, since any input may broadcast.
    const auto output_size = [&](size_t place) {
      return SizeOnAxis(launch.output(0).shape, output_axes_[place]);
    };
    const size_t key_heads = Size(launch, kK, kHead);
    const AttentionSizes sizes{.batches = output_size(kBatch),
                               .heads = output_size(kHead),
                               .kv_heads = key_heads != 1 ? key_heads : Size(launch, kV, kHead),
                               .queries = output_size(kRow),
                               .keys = KeyCount(launch),
                               .key_size = Size(launch, kQ, kColumn),
                               .value_size = output_size(kColumn)};
    const auto is_contiguous = [&](size_t input) {
      return HeadsOf<float>(nullptr, launch.input(input).shape, axes_[input]).column_stride == 1;
    };
    const bool contiguous =
        is_contiguous(kQ) && (launch.HasOutput(1) || (is_contiguous(kK) && is_contiguous(kV)));
    WorkspaceLayout workspace;
    const Plan plan{{launch, kMask, workspace},
                    {Device::From(launch.device()), sizes, rule_, contiguous, workspace}};
    workspace_bytes = workspace.bytes();
    return plan;
  }

  void Run(const Launch& launch, const Plan& plan) const {
    const AttentionSizes& sizes = plan.attention.sizes();
    const auto view = [&](size_t input) {
      return HeadsOf(Input(launch, input), launch.input(input).shape, axes_[input]);
    };
    AttentionOperands operands{
        .q = view(kQ),
        .k = view(kK),
        .v = view(kV),
        .mask = plan.mask.Read(launch, mask_value_, Workspace(launch)),
        .output = HeadsOf(Output(launch, 0), launch.output(0).shape, output_axes_),
        .common = {cache_.PastLength(launch), sizes.keys}};
    if (launch.HasInput(kVisible)) {
      const gs_tensor& visible = launch.input(kVisible);
      operands.visible = HeadsOf(Data<const uint8_t>(visible), visible.shape);
    }
    cache_.UpdateEach(launch, operands);
    plan.attention.Run(Device::From(launch.device()), operands, Workspace(launch));
  }

 private:
  enum : size_t { kQ, kK, kV, kMask, kPastKey, kPastValue, kVisible };
  enum : size_t { kBatch, kHead, kRow, kColumn };

  size_t Size(Node node, size_t input, size_t place) const {
    return SizeOnAxis(node.input(input).shape, axes_[input][place]);
  }

  size_t KeyCount(Node node) const {
    for (const size_t input : {kV, kK}) {
      const size_t count = cache_.PastLength(node, input - kK) + Size(node, input, kRow);
      if (count != 1) return count;
    }
    return node.HasInput(kMask) ? CountFromEnd(node.input(kMask).shape, 1) : 1;
  }

  AttentionRule rule_;
  float mask_value_;
  CachePorts cache_;
  std::array<HeadAxes, 3> axes_;
  HeadAxes output_axes_;
};

}  // namespace

void AddFusedAttentionKernel(OperatorSet& set) {
  set.AddKernel<FusedAttentionKernel>("cpu", "gearshift", "Attention");
}

}  // namespace gs::cpu
