#include "operators/decoder/experts.hpp"

#include <utility>

#include "operators/split/split_kernel.hpp"

namespace gs::gpu {
namespace {

using Moe = ops::BlockMoe;

// Of routing.cl.
constexpr size_t kRoutingGroupSize = 256;
constexpr size_t kMostExperts = 1024;
constexpr size_t kBatchHead = 2;

const Family kMixtures([](Kernels& kernels) {
  kernels.Add<SplitMoeKernel>("gearshift", {"BlockMoE"});
  kernels.Add<BlockMoeKernel>("gearshift", {"BlockMoE"});
});

}  // namespace

Experts::Experts(Node node) : Experts(node, Moe(node)) {}

Experts::Experts(Node node, const Moe& op)
    : count_(static_cast<size_t>(op.SizesOf(node).experts)),
      router_{.experts = static_cast<uint32_t>(count_),
              .k = static_cast<uint32_t>(op.k),
              .is_sigmoid = op.router.score == ops::Router::Score::kSigmoid ? 1U : 0U,
              .normalizes = op.router.normalizes ? 1U : 0U,
              .groups = op.router.groups,
              .kept_groups = op.router.kept_groups,
              .scale = op.router.scale,
              .least_sum = ops::Router::kLeastSum},
      up_{.matrix = {op.up_format, ops::ShapeInWeights(node, Moe::kUp, 3, op.up_format), true},
          .activation = TiledLayer::Activation::kSwiglu,
          .swiglu = op.swiglu},
      down_{.matrix = {op.down_format, ops::ShapeInWeights(node, Moe::kDown, 3, op.down_format)}} {
  RequireSupport(node.IsConstant(Moe::kUp) && node.IsConstant(Moe::kDown),
                 "the experts' weights are not constants");
  RequireSupport(count_ <= kMostExperts && router_.k <= kRoutingGroupSize, "it chooses ", op.k,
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
  const size_t tokens = ElementCount(launch.input(Moe::kX).shape, 0, 1);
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
  Queue(launch, plan.route, {plan.tokens},
        {launch.input(Moe::kLogits), OptionalInput(launch, Moe::kChoiceBias), held.slots,
         at(plan.singles), at(plan.weights), RoutingSlot(launch, count_, plan.tokens),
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

void BlockMoeKernel::DescribeWeight(const Launch& /*launch*/, size_t input,
                                    gs_weight_form& form) const {
  if (input == Moe::kUp || input == Moe::kDown) MatrixOf(input).Describe(count(), form);
}

void BlockMoeKernel::PackWeight(const Launch& launch, size_t input, gs_memory target) const {
  MatrixOf(input).Pack(launch, input, 0, count(), target);
}

void BlockMoeKernel::Run(const Launch& launch, const Plan& plan) const {
  Experts::Run(launch, plan, {launch.input(Moe::kUp).memory, launch.input(Moe::kDown).memory, {}});
}

}  // namespace gs::gpu
