// com.microsoft's MultiHeadAttention, and its Attention, which makes q, k and v itself.
#include "gearshift/ops/attention/multi_head.hpp"
#include "attention/cache.hpp"
#include "attention/kernels.hpp"

namespace gs::cpu {
namespace {

// Joins an integer mask and a bias on the scores, both optional, into one mask.
class PaddingMask {
 public:
  PaddingMask(size_t mask, size_t bias, float hidden) : mask_(mask), bias_(bias), hidden_(hidden) {}

  size_t ElementsNeeded(Node node, const AttentionSizes& sizes) const {
    return node.HasInput(mask_) ? ElementCount(JoinedShape(node, sizes)) : 0;
  }

  ConstHeads Read(Node node, const AttentionSizes& sizes, float* joined) const {
    ConstHeads bias;
    if (node.HasInput(bias_)) {
      bias = HeadsOf(Data<const float>(node.input(bias_)), node.input(bias_).shape);
    }
    if (!node.HasInput(mask_)) return bias;
    const gs_shape shape = JoinedShape(node, sizes);
    const HeadSizes counts(shape, 0);
    for (size_t index = 0; index < counts.rows(); ++index) {
      const size_t batch = index / counts.tokens / counts.heads;
      const size_t query = index % counts.tokens;
      const std::span row(joined + index * sizes.keys, sizes.keys);
      FillRow(node.input(mask_), sizes, batch, query, row);
      if (bias.data == nullptr) continue;
      const float* terms = bias.Row(batch, index / counts.tokens % counts.heads, query);
      for (size_t key = 0; key < row.size(); ++key) row[key] += terms[key];
    }
    return HeadsOf<const float>(joined, shape);
  }

 private:
  gs_shape JoinedShape(Node node, const AttentionSizes& sizes) const {
    const bool biased = node.HasInput(bias_);
    const bool by_query = biased || node.input(mask_).shape.rank == 3;
    return MakeShape(
        {static_cast<int64_t>(sizes.batches), biased ? node.input(bias_).shape.sizes[1] : 1,
         by_query ? static_cast<int64_t>(sizes.queries) : 1, static_cast<int64_t>(sizes.keys)});
  }

  // A mask of one axis holds each sequence's end, and then perhaps each one's start.
  void FillRow(const gs_tensor& mask, const AttentionSizes& sizes, size_t batch, size_t query,
               std::span<float> row) const {
    const auto* values = Data<const int32_t>(mask);
    if (mask.shape.rank == 1) {
      const bool has_starts = ElementCount(mask.shape) > sizes.batches;
      const int64_t start = has_starts ? values[sizes.batches + batch] : 0;
      for (int64_t key = 0; key < std::ssize(row); ++key) {
        row[static_cast<size_t>(key)] = key >= start && key < values[batch] ? 0 : hidden_;
      }
      return;
    }
    values += (mask.shape.rank == 3 ? batch * sizes.queries + query : batch) * row.size();
    for (size_t key = 0; key < row.size(); ++key) row[key] = values[key] > 0 ? 0 : hidden_;
  }

  size_t mask_;
  size_t bias_;
  float hidden_;
};

AttentionRule MultiHeadRule(const ops::MultiHeadAttributes& op) {
  return {.scale = op.scale, .causal = op.causal};
}

class MultiHeadKernel : public FloatKernel {
 public:
  struct Plan {
    size_t mask_offset;
    std::array<size_t, 3> biased_offsets;
    AttentionPlan attention;
  };

  MultiHeadKernel(Node node, gs_device* device)
      : MultiHeadKernel(node, device, ops::MultiHeadAttention(node)) {}
  MultiHeadKernel(Node node, gs_device* device, const ops::MultiHeadAttention& op)
      : FloatKernel(node, device, Inputs({kMask})),
        rule_(MultiHeadRule(op)),
        heads_(static_cast<size_t>(op.head_count)),
        mask_(kMask, kScoreBias, op.mask_value),
        cache_(op.cache) {}

  Plan Prepare(const Launch& launch, size_t& workspace_bytes) const {
    const HeadSizes q(launch.input(kQ).shape, heads_);
    const HeadSizes v(launch.input(kV).shape, heads_);
    const AttentionSizes sizes{
        q.batches, heads_, heads_, q.tokens, cache_.PastLength(launch) + v.tokens, q.size, v.size};
    WorkspaceLayout workspace;
    const auto add_biased = [&](size_t input) {
      return workspace.Add(IsBiased(launch, input) ? ElementCount(launch.input(input).shape) : 0);
    };
    const Plan plan{workspace.Add(mask_.ElementsNeeded(launch, sizes)),
                    {add_biased(kQ), add_biased(kK), add_biased(kV)},
                    {Device::From(launch.device()), sizes, rule_, true, workspace}};
    workspace_bytes = workspace.bytes();
    return plan;
  }

  void Run(const Launch& launch, const Plan& plan) const {
    const AttentionSizes& sizes = plan.attention.sizes();
    const size_t past = cache_.PastLength(launch);
    AttentionOperands operands{
        .q = WithBias(launch, plan, kQ, sizes.key_size),
        .k = WithBias(launch, plan, kK, sizes.key_size),
        .v = WithBias(launch, plan, kV, sizes.value_size),
        .mask = mask_.Read(launch, sizes, Workspace(launch) + plan.mask_offset),
        .output = HeadsOfEither<float>(launch.output(0), sizes.value_size),
        .common = {past, sizes.keys}};
    cache_.Update(launch, sizes.keys - past, sizes, operands);
    plan.attention.Run(Device::From(launch.device()), operands, Workspace(launch));
  }

 private:
  using enum ops::MultiHeadAttention::Input;

  // Keys and values of rank 4 come from a cache, and have had their bias.
  static bool IsBiased(Node node, size_t input) {
    return node.HasInput(kBias) && node.input(input).shape.rank == 3;
  }

  ConstHeads WithBias(const Launch& launch, const Plan& plan, size_t input, size_t size) const {
    const gs_tensor& tensor = launch.input(input);
    ConstHeads heads = HeadsOfEither<const float>(tensor, size);
    if (!IsBiased(launch, input)) return heads;
    const float* bias = Input(launch, kBias) + input * heads_ * plan.attention.sizes().key_size;
    float* biased = Workspace(launch) + plan.biased_offsets[input];
    const size_t width = heads_ * size;
    for (size_t row = 0, end = ElementCount(tensor.shape); row < end; row += width) {
      for (size_t i = 0; i < width; ++i) biased[row + i] = heads.data[row + i] + bias[i];
    }
    heads.data = biased;
    return heads;
  }

  AttentionRule rule_;
  size_t heads_;
  PaddingMask mask_;
  CachePorts cache_;
};

class ProjectingKernel : public FloatKernel {
 public:
  struct Plan {
    GemmPlan projection;
    size_t projected_offset;
    size_t mask_offset;
    AttentionPlan attention;
  };

  ProjectingKernel(Node node, gs_device* device)
      : ProjectingKernel(node, device, ops::ProjectingAttention(node)) {}
  ProjectingKernel(Node node, gs_device* device, const ops::ProjectingAttention& op)
      : FloatKernel(node, device, Inputs({kMask})),
        rule_(MultiHeadRule(op)),
        heads_(static_cast<size_t>(op.head_count)),
        mask_(kMask, kScoreBias, op.mask_value) {
    RequireSupport(node.IsConstant(kWeight), "the cpu kernel needs constant weights");
  }

  void DescribeWeight(const Launch& launch, size_t input, gs_weight_form& form) const {
    if (input != kWeight || Layout(launch).element_count() == 0) return;
    StrCat("cpu.qkv/", variant(), '/', launch.input(kWeight).shape)
        .copy(form.layout, sizeof(form.layout) - 1);
    form.packed_bytes = Layout(launch).element_count() * sizeof(float);
  }

  void PackWeight(const Launch& launch, size_t /*input*/, gs_memory target) const {
    Layout(launch).Pack(Device::From(launch.device()), {Input(launch, kWeight), Width(launch)},
                        static_cast<float*>(gs_memory_address(target)));
  }

  Plan Prepare(const Launch& launch, size_t& workspace_bytes) const {
    const Device& device = Device::From(launch.device());
    const HeadSizes v(launch.output(0).shape, heads_);
    const size_t key_size = (Width(launch) / heads_ - v.size) / 2;
    const AttentionSizes sizes{v.batches, heads_, heads_, v.tokens, PastLength(launch) + v.tokens,
                               key_size,  v.size};
    WorkspaceLayout workspace;
    const Plan plan{{device, {v.batches * v.tokens, Depth(launch), Width(launch)}},
                    workspace.Add(v.batches * v.tokens * Width(launch)),
                    workspace.Add(mask_.ElementsNeeded(launch, sizes)),
                    {device, sizes, rule_, true, workspace}};
    workspace_bytes = workspace.bytes();
    return plan;
  }

  void Run(const Launch& launch, const Plan& plan) const {
    Device& device = Device::From(launch.device());
    float* projected = Workspace(launch) + plan.projected_offset;
    plan.projection.Run(device, {.a = Input(launch, kX),
                                 .a_stride = Depth(launch),
                                 .packed_b = Input(launch, kWeight),
                                 .c = projected,
                                 .c_stride = Width(launch),
                                 .epilogue = {.bias = Input(launch, kBias)}});

    const AttentionSizes& sizes = plan.attention.sizes();
    const auto third = [&](size_t index, size_t size) {
      return ConstHeads::OfTokens(projected + index * heads_ * sizes.key_size, sizes.queries,
                                  Width(launch), size);
    };
    AttentionOperands operands{
        .q = third(0, sizes.key_size),
        .k = third(1, sizes.key_size),
        .v = third(2, sizes.value_size),
        .mask = mask_.Read(launch, sizes, Workspace(launch) + plan.mask_offset),
        .output = HeadsOfEither<float>(launch.output(0), sizes.value_size),
        .common = {PastLength(launch), sizes.keys}};
    if (launch.HasOutput(kPresent)) {
      operands.k = ExtendHalf(launch, sizes, operands, 0);
      operands.v = ExtendHalf(launch, sizes, operands, 1);
    }
    plan.attention.Run(device, operands, Workspace(launch));
  }

 private:
  using enum ops::ProjectingAttention::Input;
  using enum ops::ProjectingAttention::Output;

  static size_t Depth(Node node) { return CountFromEnd(node.input(kWeight).shape, 2); }
  static size_t Width(Node node) { return CountFromEnd(node.input(kWeight).shape, 1); }
  static size_t PastLength(Node node) {
    return node.HasInput(kPast) ? CountFromEnd(node.input(kPast).shape, 2) : 0;
  }
  PanelLayout Layout(Node node) const { return {instruction_set(), Depth(node), Width(node)}; }

  // The past and the present each hold all keys, and then all values.
  static ConstHeads ExtendHalf(const Launch& launch, const AttentionSizes& sizes,
                               const AttentionOperands& operands, size_t half) {
    const auto view = [&]<typename T>(T* data, size_t length) {
      if (length == 0) return Heads<T>{};
      const size_t head = length * sizes.key_size;
      return Heads<T>{data + half * sizes.batches * sizes.heads * head, sizes.heads * head, head,
                      sizes.key_size};
    };
    const Cache<float> cache{view(Input(launch, kPast), PastLength(launch)),
                             view(Output(launch, kPresent), sizes.keys), sizes.keys,
                             sizes.key_size};
    Extend(Device::From(launch.device()), cache, (half == 0 ? operands.k : operands.v).Floats(),
           sizes.queries, sizes, operands);
    return cache.present.ReadOnly();
  }

  AttentionRule rule_;
  size_t heads_;
  PaddingMask mask_;
};

}  // namespace

void AddMultiHeadKernels(OperatorSet& set) {
  set.AddKernel<MultiHeadKernel>("cpu", "com.microsoft", "MultiHeadAttention");
  set.AddKernel<ProjectingKernel>("cpu", "com.microsoft", "Attention");
}

}  // namespace gs::cpu
