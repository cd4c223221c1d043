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
    MaskPlan mask;
    size_t sequences_offset;
    AttentionPlan attention;
  };

  StandardAttentionKernel(Node node, gs_device* device)
      : FloatKernel(node, device,
                    Inputs({kLengths}) | (IsBoolean(node, kMask) ? Inputs({kMask}) : 0)),
        rule_{.scale = node.Float("scale", 0),
              .softcap = node.Float("softcap", 0),
              .causal = node.Int("is_causal", 0) != 0,
              .zero_rows = ZeroRows::kFullyMasked},
        heads_(static_cast<size_t>(node.Int("q_num_heads", 0))),
        kv_heads_(static_cast<size_t>(node.Int("kv_num_heads", 0))),
        stage_(static_cast<ScoreStage>(node.Int("qk_matmul_output_mode", 0))),
        cache_(node, kPastKey) {
    const auto precision = static_cast<gs_type>(node.Int("softmax_precision", GS_FLOAT32));
    RequireSupport(precision == GS_FLOAT32,
                   "the cpu kernel computes in float32, and softmax_precision is ",
                   TypeName(precision));
    RequireSupport(!node.Has("scale") || rule_.scale != 0, "the cpu kernel takes no scale of zero");
    RequireSupport(!rule_.causal || !node.HasInput(kLengths),
                   "the cpu kernel does not take is_causal together with nonpad_kv_seqlen");
  }

  Plan Prepare(const Launch& launch, size_t& workspace_bytes) const {
    const HeadSizes q(launch.input(kQ).shape, heads_);
    const HeadSizes v(launch.input(kV).shape, kv_heads_);
    const AttentionSizes sizes{
        q.batches, q.heads, v.heads, q.tokens, cache_.PastLength(launch) + v.tokens,
        q.size,    v.size};
    WorkspaceLayout workspace;
    const Plan plan{{launch, kMask, workspace},
                    workspace.AddArrayOf<Sequence>(q.batches),
                    {Device::From(launch.device()), sizes, rule_, true, workspace}};
    workspace_bytes = workspace.bytes();
    return plan;
  }

  void Run(const Launch& launch, const Plan& plan) const {
    const AttentionSizes& sizes = plan.attention.sizes();
    AttentionOperands operands{.q = HeadsOfEither<const float>(launch.input(kQ), sizes.key_size),
                               .k = HeadsOfEither<const float>(launch.input(kK), sizes.key_size),
                               .v = HeadsOfEither<const float>(launch.input(kV), sizes.value_size),
                               .mask = plan.mask.Read(launch, kNoWeight, Workspace(launch)),
                               .output = HeadsOfEither<float>(launch.output(0), sizes.value_size),
                               .sequences = FindSequences(launch, plan)};
    cache_.Update(launch, sizes.keys - cache_.PastLength(launch), sizes, operands);
    Device& device = Device::From(launch.device());
    plan.attention.Run(device, operands, Workspace(launch));
    if (launch.HasOutput(3) && ElementCount(launch.output(3).shape) > 0) {
      WriteScores(device, sizes, operands, Output(launch, 3));
    }
  }

 private:
  enum : size_t { kQ, kK, kV, kMask, kPastKey, kPastValue, kLengths };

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
    // Since opset 24, a mask that is too short hides the keys beyond its end.
    if (launch.HasInput(kMask) && launch.opset() >= 24) {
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
  CachePorts cache_;
};

}  // namespace

void AddStandardAttentionKernel(OperatorSet& set) {
  set.AddKernel<StandardAttentionKernel>("cpu", "", "Attention");
}

}  // namespace gs::cpu
