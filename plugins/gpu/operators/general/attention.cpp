// gearshift.Attention and Rotary, and an encoder's PackedAttention and PackedPool.
#include <cmath>

#include "gearshift/ops/attention/fused.hpp"
#include "gearshift/ops/attention/packed.hpp"
#include "gearshift/ops/attention/rotary.hpp"
#include "operators/general/copies.hpp"

namespace gs::gpu::general {
namespace {

constexpr size_t kAttendingGroupSize = 128;
constexpr size_t kQueriesOfTile = kAttendingGroupSize / 4;
constexpr size_t kValueColumnsOfTile = 64;
constexpr const char* kUnsoundStarts =
    "starts must rise from 0 to the number of rows, but does not at entry {} with {} rows";

Program* AttendingProgram(const Launch& launch) {
  return CheckedProgram(
      launch,
      {"general/attention.cl", "Attend", kAttendingGroupSize, {{"TYPE", launch.input(0).type}}});
}

Grid AttendingGrid(const Attending& attending, size_t query_tiles) {
  return {query_tiles * attending.heads, DivideUp(attending.value_size, kValueColumnsOfTile)};
}

// A tensor of at most four axes, seen as [batch, heads, rows, columns].
struct HeadView {
  using Order = std::array<size_t, ops::kHeadRank>;  // Which of its axes each of those is.

  explicit HeadView(const gs_shape& shape, const Order& order = {0, 1, 2, 3}) {
    gs_shape whole = MakeShape({1, 1, 1, 1});
    std::copy_backward(begin(shape), end(shape), whole.sizes + whole.rank);
    for (size_t i = 0; i < order.size(); ++i) {
      sizes[i] = static_cast<uint>(whole.sizes[order[i]]);
      steps[i] = sizes[i] == 1 ? 0 : SizeOf(whole, order[i] + 1);
    }
  }

  static Order OrderOf(const Permutation& permutation) {
    Order order{};
    std::ranges::copy(permutation.axes(), order.begin());
    return order;
  }

  HeadSteps StepsFor(uint heads) const {
    return {steps[0], steps[1], steps[2], steps[3], heads / sizes[ops::kHeadAxis]};
  }

  std::array<uint, ops::kHeadRank> sizes{};
  std::array<uint, ops::kHeadRank> steps{};
};

// The presents are written first, and the queries then attend to those.
class AttentionKernel : Claim {
 public:
  struct Present {
    StridedCopy turn;  // Brings the new keys or values to [batch, heads, tokens, size].
    gs_shape turned;
    PartsCopy join;
  };

  struct Plan {
    Program* program;
    Attending attending;
    std::array<std::optional<Present>, 2> presents;
  };

  explicit AttentionKernel(Node node) : Claim(node, kDeviceFloats), op_(node) {
    RequireSupport(!op_.cache.length_first, "the GPU kernel keeps no cache in place");
    RequireSupport(op_.cache.CheckedType(node) == node.input(kQ).type,
                   "the GPU kernel takes a cache only in the query's type");
  }

  Plan Prepare(const Launch& launch, size_t& workspace_bytes) const {
    Plan plan{AttendingProgram(launch), {}, {}};
    HeadView::Order k_order = HeadView::OrderOf(op_.k_order);
    std::swap(k_order[ops::kTokenAxis], k_order[ops::kSizeAxis]);  // It made each key a column.
    std::array sides{HeadView(launch.input(kK).shape, k_order),
                     HeadView(launch.input(kV).shape, HeadView::OrderOf(op_.v_order))};
    for (size_t side = 0; side < sides.size() && launch.HasOutput(kPresentKey); ++side) {
      const Present& present = plan.presents[side].emplace(PlanPresent(launch, sides[side]));
      workspace_bytes = std::max(workspace_bytes, ByteSize(launch.input(kQ).type, present.turned));
      sides[side] = HeadView(launch.output(kPresentKey + side).shape);
    }
    if (SizeOf(launch.output(0).shape) > 0)
      plan.attending = PlanAttending(launch, sides[0], sides[1]);
    return plan;
  }

  void Run(const Launch& launch, const Plan& plan) const {
    const gs_memory keys = Extend(launch, plan.presents[0], 0);
    const gs_memory values = Extend(launch, plan.presents[1], 1);
    const Attending& p = plan.attending;
    Queue(launch, plan.program, AttendingGrid(p, p.batches * DivideUp(p.queries, kQueriesOfTile)),
          {launch.input(kQ), keys, values, OptionalInput(launch, kMask),
           OptionalInput(launch, kVisible), gs_memory{}, launch.output(0), Argument::Of(p),
           gs_memory{}});
  }

 private:
  using enum ops::FusedAttention::Input;
  using enum ops::KvCache::Output;

  static Present PlanPresent(const Launch& launch, const HeadView& fresh) {
    Walk walk = StartWalk();
    for (size_t i = ops::kHeadRank; i-- > 0;) AddOuterAxis(walk, fresh.sizes[i], {fresh.steps[i]});
    return {{launch, launch.input(kQ).type, walk},
            MakeShape({fresh.sizes[0], fresh.sizes[1], fresh.sizes[2], fresh.sizes[3]}),
            PartsCopy(launch)};
  }

  // Returns all the keys, or all the values.
  static gs_memory Extend(const Launch& launch, const std::optional<Present>& present,
                          size_t side) {
    if (!present) return launch.input(kK + side).memory;
    const gs_tensor& whole = launch.output(kPresentKey + side);
    const bool has_past = launch.HasInput(kPastKey);
    const gs_tensor turned{whole.type, 0, present->turned,
                           has_past ? launch.workspace() : whole.memory};
    present->turn.Run(launch, launch.input(kK + side).memory, turned.memory);
    if (has_past) {
      present->join.Run(launch, PartsCopy::Way::kJoin, whole,
                        std::array{&launch.input(kPastKey + side), &turned}, ops::kTokenAxis);
    }
    return whole.memory;
  }

  // The output has the true sizes, since any input may broadcast.
  Attending PlanAttending(const Launch& launch, const HeadView& k, const HeadView& v) const {
    HeadView::Order y_order{};
    for (size_t i = 0; i < y_order.size(); ++i)
      y_order[op_.output_order.Source(i, y_order.size())] = i;
    const HeadView y(launch.output(0).shape, y_order);
    const HeadView q(launch.input(kQ).shape, HeadView::OrderOf(op_.q_order));
    const HeadView mask(ShapeIfGiven(launch, kMask));
    const uint heads = y.sizes[ops::kHeadAxis];
    uint keys = mask.sizes[ops::kSizeAxis];
    for (const HeadView* side : {&k, &v}) {
      if (side->sizes[ops::kTokenAxis] != 1) keys = side->sizes[ops::kTokenAxis];
    }
    const int masked_rows = op_.masked_to_zero ? kZeroIfMasked : kNoZeroRows;
    return {
        .batches = y.sizes[ops::kBatchAxis],
        .heads = heads,
        .queries = y.sizes[ops::kTokenAxis],
        .keys = keys,
        .key_size = q.sizes[ops::kSizeAxis],
        .value_size = y.sizes[ops::kSizeAxis],
        .scale = op_.scale,
        .mask_value = op_.mask_value,
        .has_bool_mask = launch.HasInput(kMask) && launch.input(kMask).type == GS_BOOL ? 1U : 0U,
        .zero_rows = op_.nan_to_zero ? int{kZeroIfNan} : masked_rows,
        .q = q.StepsFor(heads),
        .k = k.StepsFor(heads),
        .v = v.StepsFor(heads),
        .mask = mask.StepsFor(heads),
        .visible = HeadView(ShapeIfGiven(launch, kVisible)).StepsFor(heads),
        .y = y.StepsFor(heads)};
  }

  ops::FusedAttention op_;
};

struct PackedAttentionKernel : Claim {
  using Op = ops::PackedAttention;

  explicit PackedAttentionKernel(Node node)
      : Claim(node), heads(static_cast<uint>(Op(node).heads)) {}

  Program* Prepare(const Launch& launch, size_t& /*workspace_bytes*/) const {
    return AttendingProgram(launch);
  }

  void Run(const Launch& launch, Program* program) const {
    const gs_tensor& y = launch.output(0);
    const uint width = SizeOf(y.shape, 1);
    const uint size = width / heads;
    const HeadSteps third{0, size, 3 * width, 1, 1};
    const HeadSteps none{0, 0, 0, 0, 1};
    const Attending p{.batches = SizeOf(launch.input(Op::kStarts).shape) - 1,
                      .heads = heads,
                      .queries = SizeOf(y.shape, 0, 1),
                      .key_size = size,
                      .value_size = size,
                      .scale = 1 / std::sqrt(static_cast<float>(size)),
                      .q = third,
                      .k = third,
                      .v = third,
                      .mask = none,
                      .visible = none,
                      .y = {0, size, width, 1, 1}};
    const gs_memory x = launch.input(Op::kX).memory;
    const size_t bytes = width * sizeof(float);
    Queue(launch, program, AttendingGrid(p, p.queries / kQueriesOfTile + std::max(p.batches, 1U)),
          {x, Advanced(x, bytes), Advanced(x, 2 * bytes), gs_memory{}, gs_memory{},
           launch.input(Op::kStarts), y, Argument::Of(p), FaultSlot(launch, kUnsoundStarts)});
  }

  uint heads;
};

struct PackedPoolKernel : Claim {
  using Op = ops::PackedPool;
  static_assert(static_cast<int>(Op::Mode::kFirst) == kFirstRow &&
                static_cast<int>(Op::Mode::kLast) == kLastRow &&
                static_cast<int>(Op::Mode::kMax) == kLargestRow &&
                static_cast<int>(Op::Mode::kSumOverRoot) == kSumOverRoot);

  explicit PackedPoolKernel(Node node) : Claim(node), op(node) {}

  Program* Prepare(const Launch& launch, size_t& /*workspace_bytes*/) const {
    return CheckedProgram(launch, {"general/packed.cl", "PoolSequences", kGroupSize});
  }

  void Run(const Launch& launch, Program* program) const {
    const gs_tensor& x = launch.input(Op::kX);
    const gs_tensor& y = launch.output(0);
    Queue(launch, program, GridOfItems(SizeOf(y.shape)),
          {x, launch.input(Op::kStarts), y, y.shape.sizes[0], x.shape.sizes[0], x.shape.sizes[1],
           static_cast<int>(op.mode), FaultSlot(launch, kUnsoundStarts)});
  }

  Op op;
};

struct RotaryKernel : Claim {
  using Op = ops::FusedRotary;

  struct Plan {
    Program* program;
    Walk rows;
  };

  explicit RotaryKernel(Node node) : Claim(node, kDeviceFloats), op(node) {}

  Plan Prepare(const Launch& launch, size_t& /*workspace_bytes*/) const {
    const HeadView x(launch.input(Op::kX).shape, HeadView::OrderOf(op.order));
    const HeadView cosines(launch.input(Op::kCos).shape);
    const HeadView sines(launch.input(Op::kSin).shape);
    Walk rows = StartWalk();
    for (size_t i = ops::kSizeAxis; i-- > 0;) {
      AddOuterAxis(rows, launch.output(0).shape.sizes[i],
                   {x.steps[i], cosines.steps[i], sines.steps[i]});
    }
    return {TypedProgram(launch, "general/map.cl", "Rotate"), rows};
  }

  void Run(const Launch& launch, const Plan& plan) const {
    const gs_tensor& y = launch.output(0);
    Queue(launch, plan.program, GridOfItems(SizeOf(y.shape)),
          {launch.input(Op::kX), launch.input(Op::kCos), launch.input(Op::kSin), y,
           Argument::Of(plan.rows), Argument::Of(DivisorOf(SizeFromEnd(y.shape, 1)))});
  }

  Op op;
};

const Family kAttendingFamily([](Kernels& kernels) {
  kernels.Add<AttentionKernel>("gearshift", {"Attention"});
  kernels.Add<PackedAttentionKernel>("gearshift", {"PackedAttention"});
  kernels.Add<PackedPoolKernel>("gearshift", {"PackedPool"});
  kernels.Add<RotaryKernel>("gearshift", {"Rotary"});
});

}  // namespace
}  // namespace gs::gpu::general
