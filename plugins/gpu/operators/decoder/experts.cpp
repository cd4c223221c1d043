#include "operators/decoder/experts.hpp"

#include <utility>

#include "gearshift/ops/moe/moe.hpp"
#include "operators/split/split_kernel.hpp"

namespace gs::gpu {
namespace {

using Moe = ops::BlockMoe;

// Of routing.cl.
constexpr size_t kRoutingGroupSize = 256;
constexpr size_t kMostExperts = 1024;
constexpr size_t kBatchHead = 2;

TiledLayer::Activation ActivationOfExperts(ops::ExpertActivation activation) {
  switch (activation) {
    case ops::ExpertActivation::kRelu: return TiledLayer::Activation::kRelu;
    case ops::ExpertActivation::kGeluTanh: return TiledLayer::Activation::kGeluTanh;
    case ops::ExpertActivation::kSilu: return TiledLayer::Activation::kSilu;
    case ops::ExpertActivation::kSwiglu: return TiledLayer::Activation::kSwiglu;
    default: return TiledLayer::Activation::kNone;
  }
}

const BlockFormat& FormatOfFloats(gs_type type) {
  if (type == GS_FLOAT32) return FormatOf(BlockType::kF32);
  return FormatOf(type == GS_FLOAT16 ? BlockType::kF16 : BlockType::kBf16);
}

const Family kMixtures([](Kernels& kernels) {
  kernels.Add<SplitMoeKernel>("gearshift", {"BlockMoE"});
  kernels.Add<MoeKernel>("gearshift", {"BlockMoE"});
  kernels.Add<MoeKernel>("com.microsoft", {"MoE"});
});

}  // namespace

struct Experts::Form {
  static Form Of(Node node, const Moe& op) {
    const auto shape = [&](size_t input, const BlockFormat& format) {
      return ops::ShapeInWeights(node, input, 3, format);
    };
    return {.k = op.k,
            .router = op.router,
            .up = {.matrix = {op.up_format, shape(Moe::kUp, op.up_format), true},
                   .activation = TiledLayer::Activation::kSwiglu,
                   .swiglu = op.swiglu},
            .down = {.matrix = {op.down_format, shape(Moe::kDown, op.down_format)}}};
  }

  // Old files declare the weights' last two axes the other way round, so only their product counts.
  static Form Of(Node node, const ops::Moe& op) {
    const gs_tensor& x = node.input(Moe::kX);
    const gs_tensor& up = node.input(Moe::kUp);
    const gs_tensor& down = node.input(Moe::kDown);
    const int64_t hidden = SizeFromEnd(x.shape, 1);
    RequireSupport(x.type == GS_FLOAT32 && hidden > 0 && IsStatic(up.shape) && IsStatic(down.shape),
                   "it is not in float32, with sizes that are known at load");
    const auto other_size = [&](const gs_tensor& weights) {
      return static_cast<int64_t>(ElementCount(weights.shape, 1)) / hidden;
    };
    return {.k = op.k,
            .router = op.router,
            .up = {.matrix = {FormatOfFloats(up.type), MakeShape({other_size(up), hidden}),
                              op.is_gated() && op.swiglu.in_halves},
                   .activation = ActivationOfExperts(op.activation),
                   .swiglu = op.swiglu},
            .down = {.matrix = {FormatOfFloats(down.type), MakeShape({hidden, other_size(down)})}}};
  }

  int64_t k;
  ops::Router router;
  TiledLayer up;
  TiledLayer down;
};

Experts::Experts(Node node)
    : Experts(node,
              node.op() == "MoE" ? Form::Of(node, ops::Moe(node)) : Form::Of(node, Moe(node))) {}

Experts::Experts(Node node, const Form& form)
    : count_(ElementCount(node.input(Moe::kUp).shape, 0, 1)),
      router_{.experts = static_cast<uint32_t>(count_),
              .k = static_cast<uint32_t>(form.k),
              .is_sigmoid = form.router.score == ops::Router::Score::kSigmoid ? 1U : 0U,
              .normalizes = form.router.normalizes ? 1U : 0U,
              .tie_mask = form.router.ties_to_lower_index ? 0 : UINT32_MAX,
              .groups = form.router.groups,
              .kept_groups = form.router.kept_groups,
              .scale = form.router.scale,
              .least_sum = ops::Router::kLeastSum},
      up_(form.up),
      down_(form.down) {
  RequireSupport(node.IsConstant(Moe::kUp) && node.IsConstant(Moe::kDown),
                 "the experts' weights are not constants");
  RequireSupport(count_ <= kMostExperts && router_.k <= kRoutingGroupSize, "it chooses ", form.k,
                 " of ", count_, " experts, and the limits are ", kRoutingGroupSize, " of ",
                 kMostExperts);
}

// While few choices meet at an expert, reading it once for each is quicker than sorting them.
// Batches have room for twice the mean, since some experts are much busier than others.
Batching Experts::BatchingFor(const Limits& limits, size_t tokens) const {
  const size_t choices = tokens * router_.k;
  if (tokens == 1 || 4 * choices <= count_) return {1, choices};
  const size_t wanted = std::max<size_t>(8, std::min(tokens, 2 * DivideUp(choices, count_)));
  const size_t size = std::min(TiledProduct::BatchSizeFor(limits, up_.matrix, wanted),
                               TiledProduct::BatchSizeFor(limits, down_.matrix, wanted));
  const size_t busy = std::min(choices, count_);
  return {size, busy + (choices - busy) / size};
}

Experts::Plan Experts::Prepare(const Launch& launch, size_t& workspace_bytes) const {
  const size_t tokens = ElementCount(launch.input(Moe::kLogits).shape, 0, 1);
  const size_t choices = tokens * router_.k;
  const Batching batching = BatchingFor(LimitsOf(launch), tokens);
  const auto program = [&](const char* kernel) {
    return ProgramFor(launch, {"decoder/routing.cl", kernel, kRoutingGroupSize});
  };
  const auto words = [&](size_t count) {
    return std::exchange(workspace_bytes, workspace_bytes + RoundUp(4 * count, GS_BLOCK_ALIGNMENT));
  };
  workspace_bytes = 0;
  return {.tokens = tokens,
          .batching = batching,
          .up = {launch, up_, batching},
          .down = {launch, down_, batching},
          .route = program("Route"),
          .merge = batching.size > 1 ? program("MergeBatches") : nullptr,
          .mix = program("Mix"),
          .singles = words(choices * (kBatchHead + 1)),
          .weights = words(choices),
          .batches = words(batching.count * (kBatchHead + batching.size)),
          .middle = words(choices * down_.matrix.depth()),
          .results = words(choices * down_.matrix.rows())};
}

void Experts::Run(const Launch& launch, const Plan& plan, const Held& held) const {
  const auto at = [&](size_t offset) { return Advanced(launch.workspace(), offset); };
  const auto sequence_length = static_cast<size_t>(SizeFromEnd(launch.input(Moe::kX).shape, 2));
  Queue(launch, plan.route, {plan.tokens},
        {launch.input(Moe::kLogits), OptionalInput(launch, Moe::kChoiceBias), held.slots,
         at(plan.singles), at(plan.weights), RoutingSlot(launch, count_, sequence_length),
         Argument::Of(router_)});
  const gs_memory batches = at(plan.merge != nullptr ? plan.batches : plan.singles);
  if (plan.merge != nullptr) {
    Queue(launch, plan.merge, {},
          {at(plan.singles), plan.tokens * router_.k, count_, batches, plan.batching.count,
           plan.batching.size});
  }
  plan.up.Run(launch,
              {launch.input(Moe::kX).memory,
               held.up,
               OptionalInput(launch, Moe::kUpBias),
               {},
               at(plan.middle)},
              {.batches = batches, .repeats = router_.k, .is_settled = false});
  plan.down.Run(
      launch,
      {at(plan.middle), held.down, OptionalInput(launch, Moe::kDownBias), {}, at(plan.results)},
      {.batches = batches, .repeats = 1, .is_settled = true});
  const size_t hidden = down_.matrix.rows();
  Queue(
      launch, plan.mix, {plan.tokens, DivideUp(hidden, kRoutingGroupSize)},
      {at(plan.results), at(plan.singles), at(plan.weights), launch.output(0), router_.k, hidden});
}

MoeKernel::MoeKernel(Node node, gs_device* device) : Experts(node) {
  RequireSupport(SplitLayers::HotCountOf(device) >= count(),
                 "device_experts shares only a checkpoint's experts with the CPU");
}

void MoeKernel::DescribeWeight(const Launch& /*launch*/, size_t input, gs_weight_form& form) const {
  if (input == Moe::kUp || input == Moe::kDown) MatrixOf(input).Describe(count(), form);
}

void MoeKernel::PackWeight(const Launch& launch, size_t input, gs_memory target) const {
  MatrixOf(input).Pack(launch, input, 0, count(), target);
}

void MoeKernel::Run(const Launch& launch, const Plan& plan) const {
  Experts::Run(launch, plan, {launch.input(Moe::kUp).memory, launch.input(Moe::kDown).memory, {}});
}

}  // namespace gs::gpu
