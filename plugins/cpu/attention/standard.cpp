// ONNX's own Attention.
#include "attention/cache.hpp"
#include "attention/kernels.hpp"
#include "attention/mask.hpp"
#include "attention/plain.hpp"

namespace gs::cpu {
namespace {

class StandardAttentionKernel : public FloatKernel {
 public:
  struct Plan {
    Float32Port q, k, v, output;
    MaskPlan mask;
    size_t sequences_offset;
    AttentionPlan attention;
  };

  StandardAttentionKernel(Node node, gs_device* device)
      : StandardAttentionKernel(node, device, ops::Attention(node)) {}
  StandardAttentionKernel(Node node, gs_device* device, const ops::Attention& op)
      : FloatKernel(node, device,
                    Inputs({kLengths}) | (IsBoolean(node, kMask) ? Inputs({kMask}) : 0) |
                        (node.HasOutput(kScores) ? 0 : HalfInputs(node, kPastKey))),
        rule_{.scale = op.scale.value_or(0),
              .softcap = op.softcap,
              .causal = op.causal,
              .zero_rows = ZeroRows::kFullyMasked},
        heads_(static_cast<size_t>(op.q_heads)),
        kv_heads_(static_cast<size_t>(op.kv_heads)),
        stage_(op.score_stage),
        mask_may_be_short_(op.mask_may_be_short),
        cache_(op.cache) {
    RequireSupport(op.softmax_type == GS_FLOAT32,
                   "the cpu kernel computes in float32, and softmax_precision is ",
                   TypeName(op.softmax_type));
    RequireSupport(!op.scale || rule_.scale != 0, "the cpu kernel takes no scale of zero");
    RequireSupport(!rule_.causal || !node.HasInput(kLengths),
                   "the cpu kernel does not take is_causal together with nonpad_kv_seqlen");
  }

  Plan Prepare(const Launch& launch, size_t& workspace_bytes) const {
    const HeadSizes q(launch.input(kQ).shape, heads_);
    const HeadSizes v(launch.input(kV).shape, kv_heads_);
    const AttentionSizes sizes{q.batches,
                               q.heads,
                               v.heads,
                               q.tokens,
                               cache_.PastLength(launch) + v.tokens,
                               q.size,
                               v.size,
                               cache_.StorageOf(launch)};
    WorkspaceLayout workspace;
    const Plan plan{{launch, kQ, workspace},
                    {launch, kK, workspace},
                    {launch, kV, workspace},
                    {launch.output(0), workspace},
                    {launch, kMask, workspace},
                    workspace.AddArrayOf<Sequence>(q.batches),
                    {Device::From(launch.device()), sizes, rule_, true, workspace}};
    workspace_bytes = workspace.bytes();
    return plan;
  }

  void Run(const Launch& launch, const Plan& plan) const {
    const AttentionSizes& sizes = plan.attention.sizes();
    AttentionOperands operands{
        .q = HeadsOfEither<const float>(plan.q.Input(launch), sizes.key_size),
        .k = HeadsOfEither<const float>(plan.k.Input(launch), sizes.key_size),
        .v = HeadsOfEither<const float>(plan.v.Input(launch), sizes.value_size),
        .mask = plan.mask.Read(launch, kNoWeight, Workspace(launch)),
        .output = HeadsOfEither<float>(plan.output.Output(launch), sizes.value_size),
        .sequences = FindSequences(launch, plan)};
    cache_.Update(launch, sizes.keys - cache_.PastLength(launch), sizes, operands);
    Device& device = Device::From(launch.device());
    plan.attention.Run(device, operands, Workspace(launch));
    plan.output.FinishOutput(launch);
    if (launch.HasOutput(kScores) && ElementCount(launch.output(kScores).shape) > 0) {
      WriteScores(device, sizes, operands, Output(launch, kScores));
    }
  }

 private:
  using enum ops::Attention::Input;
  using enum ops::Attention::Output;

  // That output is for inspection, so plain loops work it out beside the attention itself.
  void WriteScores(Device& device, const AttentionSizes& sizes, const AttentionOperands& operands,
                   float* scores) const {
    device.ParallelFor(sizes.batches * sizes.heads, [&](size_t index, size_t /*thread*/) {
      for (size_t query = 0; query < sizes.queries; ++query) {
        PlainQuery(sizes, rule_, operands, index / sizes.heads, index % sizes.heads, query)
            .WriteScores(stage_,
                         {scores + (index * sizes.queries + query) * sizes.keys, sizes.keys});
      }
    });
  }

  const Sequence* FindSequences(const Launch& launch, const Plan& plan) const {
    const AttentionSizes& sizes = plan.attention.sizes();
    size_t keys = sizes.keys;
    if (launch.HasInput(kMask) && mask_may_be_short_) {
      keys = std::min(keys, CountFromEnd(launch.input(kMask).shape, 1));
    }
    auto* sequences = reinterpret_cast<Sequence*>(Workspace(launch) + plan.sequences_offset);
    for (size_t batch = 0; batch < sizes.batches; ++batch) {
      sequences[batch] = {cache_.PastLength(launch), keys};
      if (!launch.HasInput(kLengths)) continue;
      const int64_t length = Data<const int64_t>(launch.input(kLengths))[batch];
      Require(length >= 0 && static_cast<size_t>(length) <= sizes.keys, "nonpad_kv_seqlen holds ",
              length, ", but there are ", sizes.keys, " keys");
      sequences[batch].keys = std::min(keys, static_cast<size_t>(length));
    }
    return sequences;
  }

  AttentionRule rule_;
  size_t heads_;
  size_t kv_heads_;
  ScoreStage stage_;
  bool mask_may_be_short_;
  CachePorts cache_;
};

}  // namespace

void AddStandardAttentionKernel(OperatorSet& set) {
  set.AddKernel<StandardAttentionKernel>("cpu", "", "Attention");
}

}  // namespace gs::cpu
