// com.microsoft.GroupQueryAttention.
#include "gearshift/ops/attention/group_query.hpp"
#include "attention/cache.hpp"
#include "attention/kernels.hpp"
#include "attention/rotary.hpp"

namespace gs::cpu {
namespace {

class GroupQueryKernel : public FloatKernel {
 public:
  struct Plan {
    size_t sequences_offset;
    size_t starts_offset;
    size_t rotated_offset;
    AttentionPlan attention;
  };

  GroupQueryKernel(Node node, gs_device* device)
      : FloatKernel(node, device, Inputs({kLastKeys, kTotalLength, kPositions})),
        rule_{.scale = node.Float("scale", 0),
              .softcap = node.Float("softcap", 0),
              .causal = node.Int("causal", 1) != 0,
              .window = static_cast<size_t>(node.Int("local_window_size", -1)),
              .has_sink = node.HasInput(kSinks) || node.Int("smooth_softmax", 0) == 1},
        heads_(static_cast<size_t>(node.Int("num_heads"))),
        kv_heads_(static_cast<size_t>(node.Int("kv_num_heads"))),
        rotates_(node.Int("do_rotary", 0) == 1),
        interleaved_(node.Int("rotary_interleaved", 0) == 1),
        cache_(node, kPastKey) {}

  Plan Prepare(const Launch& launch, size_t& workspace_bytes) const {
    const HeadSizes q(launch.output(0).shape, heads_);
    const auto keys = static_cast<size_t>(*Data<const int32_t>(launch.input(kTotalLength)));
    const AttentionSizes sizes{q.batches, heads_, kv_heads_, q.tokens, keys, q.size, q.size};
    WorkspaceLayout workspace;
    const Plan plan{
        workspace.AddArrayOf<Sequence>(q.batches),
        workspace.AddArrayOf<int64_t>(q.batches),
        workspace.Add(rotates_ ? q.batches * q.tokens * (heads_ + kv_heads_) * q.size : 0),
        {Device::From(launch.device()), sizes, rule_, true, workspace}};
    workspace_bytes = workspace.bytes();
    return plan;
  }

  void Run(const Launch& launch, const Plan& plan) const {
    const AttentionSizes& sizes = plan.attention.sizes();
    const ConstHeads q = HeadsOfEither<const float>(launch.input(kQ), sizes.key_size);
    // Without a key and a value, their heads follow the query's.
    const auto heads_of = [&](size_t input, size_t first_packed_head) {
      if (launch.HasInput(input)) {
        return HeadsOfEither<const float>(launch.input(input), sizes.key_size);
      }
      ConstHeads packed = q;
      packed.data = q.Row(0, first_packed_head, 0);
      return packed;
    };
    AttentionOperands operands{.q = q,
                               .k = heads_of(kK, heads_),
                               .v = heads_of(kV, heads_ + kv_heads_),
                               .output = HeadsOfEither<float>(launch.output(0), sizes.value_size),
                               .sinks = Input(launch, kSinks),
                               .sequences = FindSequences(launch, plan)};
    if (launch.HasInput(kBias)) {
      operands.mask = HeadsOf(Input(launch, kBias), launch.input(kBias).shape);
    }
    if (rotates_) RotateQueriesAndKeys(launch, plan, operands);
    cache_.Update(launch, sizes.queries, sizes, operands);
    plan.attention.Run(Device::From(launch.device()), operands, Workspace(launch));
  }

 private:
  using enum ops::GroupQueryAttention::Input;

  // Its sequences may be padded at their ends. Later steps have no padding.
  static bool IsFirstPrompt(const AttentionSizes& sizes) { return sizes.queries == sizes.keys; }

  const Sequence* FindSequences(const Launch& launch, const Plan& plan) const {
    const AttentionSizes& sizes = plan.attention.sizes();
    const auto added = static_cast<int64_t>(IsFirstPrompt(sizes) ? 0 : sizes.queries);
    const auto most =
        static_cast<int64_t>(std::min(sizes.keys, cache_.PastLength(launch) + sizes.queries));
    auto* sequences = reinterpret_cast<Sequence*>(Workspace(launch) + plan.sequences_offset);
    for (size_t batch = 0; batch < sizes.batches; ++batch) {
      const int64_t keys = int64_t{Data<const int32_t>(launch.input(kLastKeys))[batch]} + 1;
      Require(keys >= added && keys <= most, "seqlens_k holds ", keys - 1,
              ", but these inputs allow ", added - 1, " to ", most - 1);
      sequences[batch] = {static_cast<size_t>(IsFirstPrompt(sizes) ? 0 : keys - added),
                          static_cast<size_t>(keys)};
    }
    return sequences;
  }

  static Positions FindPositions(const Launch& launch, const Plan& plan,
                                 const AttentionOperands& operands) {
    const AttentionSizes& sizes = plan.attention.sizes();
    if (launch.HasInput(kPositions)) {
      const auto* ids = Data<const int64_t>(launch.input(kPositions));
      return IsFirstPrompt(sizes) ? Positions{ids, 0, true} : Positions{ids, sizes.queries, false};
    }
    auto* starts = reinterpret_cast<int64_t*>(Workspace(launch) + plan.starts_offset);
    for (size_t batch = 0; batch < sizes.batches; ++batch) {
      starts[batch] = static_cast<int64_t>(operands.sequence(batch).past);
    }
    return {starts, 1, true};
  }

  void RotateQueriesAndKeys(const Launch& launch, const Plan& plan,
                            AttentionOperands& operands) const {
    const gs_shape& table = launch.input(kCos).shape;
    HeadSizes sizes(launch.output(0).shape, heads_);
    const Positions positions = FindPositions(launch, plan, operands);
    positions.RequireBelow(CountFromEnd(table, 2), sizes);
    float* rotated = Workspace(launch) + plan.rotated_offset;
    const auto rotate = [&](ConstHeads& x, size_t heads) {
      sizes.heads = heads;
      const auto y = Heads<float>::OfTokens(rotated, sizes.tokens, heads * sizes.size, sizes.size);
      RotateByPosition(Device::From(launch.device()),
                       {sizes.size, CountFromEnd(table, 1), interleaved_}, sizes, x, y,
                       {Input(launch, kCos), Input(launch, kSin)}, positions);
      x = y.ReadOnly();
      rotated += sizes.rows() * sizes.size;
    };
    rotate(operands.q, heads_);
    rotate(operands.k, kv_heads_);
  }

  AttentionRule rule_;
  size_t heads_;
  size_t kv_heads_;
  bool rotates_;
  bool interleaved_;
  CachePorts cache_;
};

}  // namespace

void AddGroupQueryKernel(OperatorSet& set) {
  set.AddKernel<GroupQueryKernel>("cpu", "com.microsoft", "GroupQueryAttention");
}

}  // namespace gs::cpu
