// gearshift.Attention, whose tensors may be in any order and may broadcast.
#include <utility>

#include "attention/cache.hpp"
#include "attention/kernels.hpp"
#include "attention/mask.hpp"
#include "gearshift/ops/attention/fused.hpp"

namespace gs::cpu {
namespace {

HeadAxes InverseAxes(const HeadAxes& permutation) {
  HeadAxes inverse{};
  for (size_t i = 0; i < permutation.size(); ++i) inverse[permutation[i]] = i;
  return inverse;
}

ZeroRows ZeroRowsOf(const ops::FusedAttention& op) {
  if (op.nan_to_zero) return ZeroRows::kAllNan;
  return op.masked_to_zero ? ZeroRows::kFullyMasked : ZeroRows::kNone;
}

class FusedAttentionKernel : public FloatKernel {
 public:
  struct Plan {
    std::array<Float32Port, 3> inputs;
    Float32Port output;
    MaskPlan mask;
    AttentionPlan attention;
  };

  FusedAttentionKernel(Node node, gs_device* device)
      : FusedAttentionKernel(node, device, ops::FusedAttention(node)) {}
  FusedAttentionKernel(Node node, gs_device* device, const ops::FusedAttention& op)
      : FloatKernel(node, device,
                    Inputs({kVisible}) | (IsBoolean(node, kMask) ? Inputs({kMask}) : 0) |
                        HalfInputs(node, kPastKey)),
        rule_{.scale = op.scale, .zero_rows = ZeroRowsOf(op)},
        mask_value_(op.mask_value),
        cache_(op.cache),
        axes_{HeadAxesOf(op.q_order), HeadAxesOf(op.k_order), HeadAxesOf(op.v_order)},
        output_axes_(InverseAxes(HeadAxesOf(op.output_order))) {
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
                               .value_size = output_size(kColumn),
                               .storage = cache_.StorageOf(launch)};
    const auto is_contiguous = [&](size_t input) {
      return HeadsOf<float>(nullptr, launch.input(input).shape, axes_[input]).column_stride == 1;
    };
    const bool contiguous = is_contiguous(kQ) && (launch.HasOutput(ops::KvCache::kPresentKey) ||
                                                  (is_contiguous(kK) && is_contiguous(kV)));
    WorkspaceLayout workspace;
    const Plan plan{{{{launch, kQ, workspace}, {launch, kK, workspace}, {launch, kV, workspace}}},
                    {launch.output(0), workspace},
                    {launch, kMask, workspace},
                    {Device::From(launch.device()), sizes, rule_, contiguous, workspace}};
    workspace_bytes = workspace.bytes();
    return plan;
  }

  void Run(const Launch& launch, const Plan& plan) const {
    const AttentionSizes& sizes = plan.attention.sizes();
    const auto view = [&](size_t input) {
      const gs_tensor tensor = plan.inputs[input].Input(launch);
      return HeadsOf(Data<const float>(tensor), tensor.shape, axes_[input]);
    };
    const gs_tensor output = plan.output.Output(launch);
    AttentionOperands operands{.q = view(kQ),
                               .k = view(kK),
                               .v = view(kV),
                               .mask = plan.mask.Read(launch, mask_value_, Workspace(launch)),
                               .output = HeadsOf(Data<float>(output), output.shape, output_axes_),
                               .common = {cache_.PastLength(launch), sizes.keys}};
    if (launch.HasInput(kVisible)) {
      const gs_tensor& visible = launch.input(kVisible);
      operands.visible = HeadsOf(Data<const uint8_t>(visible), visible.shape);
    }
    cache_.UpdateEach(launch, operands);
    plan.attention.Run(Device::From(launch.device()), operands, Workspace(launch));
    plan.output.FinishOutput(launch);
  }

 private:
  using enum ops::FusedAttention::Input;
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
