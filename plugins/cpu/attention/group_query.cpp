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
    Float32Port q, k, v, bias, sinks, output;
    size_t angles_offset;
    size_t sequences_offset;
    size_t starts_offset;
    size_t rotated_offset;
    AttentionPlan attention;
  };

  GroupQueryKernel(Node node, gs_device* device)
      : GroupQueryKernel(node, device, ops::GroupQueryAttention(node)) {}
  GroupQueryKernel(Node node, gs_device* device, const ops::GroupQueryAttention& op)
      : FloatKernel(node, device,
                    Inputs({kLastKeys, kTotalLength, kPositions}) | HalfInputs(node, kPastKey)),
        rule_{.scale = op.scale,
              .softcap = op.softcap,
              .causal = op.causal,
              .window = static_cast<size_t>(op.window),
              .has_sink = node.HasInput(kSinks) || op.smooths_softmax},
        heads_(static_cast<size_t>(op.q_heads)),
        kv_heads_(static_cast<size_t>(op.kv_heads)),
        rotates_(op.rotates),
        interleaved_(op.interleaved),
        cache_(op.cache) {}

  Plan Prepare(const Launch& launch, size_t& workspace_bytes) const {
    const HeadSizes q(launch.output(0).shape, heads_);
    const auto keys = static_cast<size_t>(*Data<const int32_t>(launch.input(kTotalLength)));
    const AttentionSizes sizes{q.batches, heads_, kv_heads_, q.tokens,
                               keys,      q.size, q.size,    cache_.StorageOf(launch)};
    WorkspaceLayout workspace;
    const Plan plan{
        {launch, kQ, workspace},
        {launch, kK, workspace},
        {launch, kV, workspace},
        {launch, kBias, workspace},
        {launch, kSinks, workspace},
        {launch.output(0), workspace},
        workspace.Add(rotates_ && IsFloat16(launch, kCos) ? q.batches * q.tokens * q.size : 0),
        workspace.AddArrayOf<Sequence>(q.batches),
        workspace.AddArrayOf<int64_t>(q.batches),
        workspace.Add(rotates_ ? q.batches * q.tokens * (heads_ + kv_heads_) * q.size : 0),
        {Device::From(launch.device()), sizes, rule_, true, workspace}};
    workspace_bytes = workspace.bytes();
    return plan;
  }

  void Run(const Launch& launch, const Plan& plan) const {
    const AttentionSizes& sizes = plan.attention.sizes();
    const ConstHeads q = HeadsOfEither<const float>(plan.q.Input(launch), sizes.key_size);
    // Without a key and a value, their heads follow the query's.
    const auto heads_of = [&](const Float32Port& port, size_t first_packed_head) {
      if (launch.HasInput(kK))
        return HeadsOfEither<const float>(port.Input(launch), sizes.key_size);
      ConstHeads packed = q;
      packed.data = q.Row(0, first_packed_head, 0);
      return packed;
    };
    AttentionOperands operands{
        .q = q,
        .k = heads_of(plan.k, heads_),
        .v = heads_of(plan.v, heads_ + kv_heads_),
        .output = HeadsOfEither<float>(plan.output.Output(launch), sizes.value_size),
        .sinks = launch.HasInput(kSinks) ? Data<const float>(plan.sinks.Input(launch)) : nullptr,
        .sequences = FindSequences(launch, plan)};
    if (launch.HasInput(kBias)) {
      const gs_tensor bias = plan.bias.Input(launch);
      operands.mask = HeadsOf(Data<const float>(bias), bias.shape);
    }
    if (rotates_) RotateQueriesAndKeys(launch, plan, operands);
    cache_.Update(launch, sizes.queries, sizes, operands);
    plan.attention.Run(Device::From(launch.device()), operands, Workspace(launch));
    plan.output.FinishOutput(launch);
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
    const RotaryRule rule{sizes.size, CountFromEnd(table, 1), interleaved_};
    const float* widened = IsFloat16(launch, kCos) ? WidenAngles(launch, plan, positions) : nullptr;
    const auto angles_of = [&, tables = Angles{Input(launch, kCos), Input(launch, kSin)}](
                               size_t batch, size_t /*head*/, size_t token) {
      if (widened == nullptr) return tables.Row(positions.At(batch, token), rule.pairs);
      return Angles{widened, widened + rule.pairs}.Row(batch * sizes.tokens + token, sizes.size);
    };
    const auto rotate = [&](ConstHeads x, size_t heads) {
      sizes.heads = heads;
      const auto y = Heads<float>::OfTokens(rotated, sizes.tokens, heads * sizes.size, sizes.size);
      RotateHeads(Device::From(launch.device()), rule, sizes, x, y, angles_of);
      rotated += sizes.rows() * sizes.size;
      return y.ReadOnly();
    };
    operands.q = rotate(operands.q, heads_);
    operands.k = rotate(operands.k.Floats(), kv_heads_);
  }

  // Of tables of float16, only the rows of this step: each token's cos, and then its sin.
  const float* WidenAngles(const Launch& launch, const Plan& plan,
                           const Positions& positions) const {
    const AttentionSizes& sizes = plan.attention.sizes();
    const size_t pairs = CountFromEnd(launch.input(kCos).shape, 1);
    const auto read_row = AttentionRoutinesFor(instruction_set()).read_row;
    float* widened = Workspace(launch) + plan.angles_offset;
    for (size_t i = 0; i < sizes.batches * sizes.queries; ++i) {
      const size_t row = positions.At(i / sizes.queries, i % sizes.queries);
      const size_t offset = row * StoredBytes(Storage::kFloat16, pairs);
      float* to = widened + i * sizes.key_size;
      read_row(Storage::kFloat16, Data<const std::byte>(launch.input(kCos)) + offset, pairs, to);
      read_row(Storage::kFloat16, Data<const std::byte>(launch.input(kSin)) + offset, pairs,
               to + pairs);
    }
    return widened;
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
