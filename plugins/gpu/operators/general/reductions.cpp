// The Reduce operators, the global pools, ArgMax, ArgMin and CumSum.
#include <bit>
#include <cmath>

#include "gearshift/ops/reductions/lines.hpp"
#include "gearshift/ops/reductions/reduce.hpp"
#include "operators/general/common.hpp"

namespace gs::gpu::general {
namespace {

struct ReducingOperator {
  const char* op;
  ReductionTerm term;
  OperationCode join;
  ReductionFinish finish;
};

constexpr ReducingOperator kReducingOperators[] = {
    {"ReduceSum", kItself, kAdd, kTotal},
    {"ReduceMean", kItself, kAdd, kMean},
    {"ReduceProd", kItself, kMul, kTotal},
    {"ReduceMax", kItself, kMax, kTotal},
    {"ReduceMin", kItself, kMin, kTotal},
    {"ReduceL1", kMagnitude, kAdd, kTotal},
    {"ReduceL2", kSquare, kAdd, kRoot},
    {"ReduceSumSquare", kSquare, kAdd, kTotal},
    {"ReduceLogSum", kItself, kAdd, kLogarithm},
    {"ReduceLogSumExp", kExponential, kAdd, kLogarithm},
    {"GlobalAveragePool", kItself, kAdd, kMean},
    {"GlobalMaxPool", kItself, kMax, kTotal}};

// The total of no elements. A float is given as its bits.
int64_t EmptyTotal(int join, gs_type type) {
  const bool is_extreme = join == kMax || join == kMin;
  const int unit = join == kMul ? 1 : 0;
  if (Contains(kDeviceFloats, type)) {
    const float infinity = join == kMax ? -INFINITY : INFINITY;
    return std::bit_cast<uint32_t>(is_extreme ? infinity : static_cast<float>(unit));
  }
  if (!is_extreme) return unit;
  const bool is_signed = Contains(ops::kSignedNumbers, type);
  const int64_t largest = INT64_MAX >> (64 - BitsOf(type) - (is_signed ? 0 : 1));
  if (join == kMin) return largest;
  return is_signed ? ~largest : 0;
}

// Long lines are cut into parts, whose totals a second pass joins.
class ReduceKernel : Claim {
 public:
  struct Pass {
    Program* program;
    Lines lines;
    Walk kept;
    Walk reduced;
    Reduction how;
    size_t parts;
  };

  struct Plan {
    Pass first;
    std::optional<Pass> second;
  };

  explicit ReduceKernel(Node node) : Claim(node, kDeviceNumbers), type_(node.input(0).type) {
    const auto& entry = *std::ranges::find(kReducingOperators, node.op(), &ReducingOperator::op);
    how_ = {entry.term, entry.join, entry.finish, type_, 0};
    if (entry.finish == kRoot || entry.finish == kLogarithm) RequireType(type_, kDeviceFloats);
    if (node.op().starts_with("Reduce")) op_.emplace(node);
  }

  Plan Prepare(const Launch& launch, size_t& workspace_bytes) const {
    constexpr size_t kElementsOfLane = 64;
    constexpr size_t kMostParts = 1024;
    const gs_shape& shape = launch.input(0).shape;
    const AxisSet axes = op_ ? op_->Axes(launch).value_or(AxisSet()) : AxisSet().set() << 2;
    Walk kept = StartWalk();
    Walk reduced = StartWalk();
    for (size_t axis = shape.rank; axis-- > 0;) {
      AddOuterAxis(axes[axis] ? reduced : kept, shape.sizes[axis], {StrideOf(shape, axis)});
    }
    Reduction how = how_;
    how.mean_of = reduced.count;
    Pass first = PassOver(launch, type_, kept, reduced, how);
    first.parts =
        std::clamp<size_t>(reduced.count / (first.lines.lanes * kElementsOfLane), 1, kMostParts);
    if (first.parts == 1) return {first, {}};

    // The logarithm of a sum of exponentials is the same function of its parts' logarithms.
    if (how.term != kExponential) {
      first.how.finish = kTotal;
      how.term = kItself;
    }
    first.how.result_type = Contains(kDeviceFloats, type_) ? GS_FLOAT32 : GS_INT64;
    workspace_bytes = first.parts * kept.count * ElementBytes(first.how.result_type);
    Walk lines = StartWalk();
    Walk parts = StartWalk();
    AddOuterAxis(lines, kept.count, {1});
    AddOuterAxis(parts, static_cast<int64_t>(first.parts), {kept.count});
    return {first, PassOver(launch, first.how.result_type, lines, parts, how)};
  }

  void Run(const Launch& launch, const Plan& plan) const {
    const auto run = [&](const Pass& pass, gs_memory x, gs_memory y) {
      Queue(launch, pass.program, {GridOfLines(pass.lines).x, pass.parts},
            {x, y, Argument::Of(pass.lines), Argument::Of(pass.kept), Argument::Of(pass.reduced),
             Argument::Of(pass.how), EmptyTotal(how_.join, type_)});
    };
    const gs_memory y = launch.output(0).memory;
    run(plan.first, launch.input(0).memory, plan.second ? launch.workspace() : y);
    if (plan.second) run(*plan.second, launch.workspace(), y);
  }

 private:
  static Pass PassOver(const Launch& launch, gs_type type, const Walk& kept, const Walk& reduced,
                       const Reduction& how) {
    const Recipe recipe{"general/reduce.cl",
                        "Reduce",
                        kGroupSize,
                        {{"TYPE", type},
                         {"WHOLE", !Contains(kDeviceFloats, type)},
                         {"SHIFTS", how.term == kExponential}}};
    const size_t inner = kept.axes[0].strides[0] == 1 ? kept.axes[0].size.size : 1;
    return {CheckedProgram(launch, recipe),
            LinesOf(kept.count, reduced.count, inner),
            kept,
            reduced,
            how,
            1};
  }

  gs_type type_;
  Reduction how_;
  std::optional<ops::Reduce> op_;
};

struct ArgExtremeKernel : Claim {
  explicit ArgExtremeKernel(Node node)
      : Claim(node, kDeviceNumbers), op(node), wants_smallest(node.op() == "ArgMin") {}

  Program* Prepare(const Launch& launch, size_t& /*workspace_bytes*/) const {
    return CheckedProgram(launch, {"general/reduce.cl", "FindExtreme", kGroupSize, {{"WHOLE", 1}}});
  }

  void Run(const Launch& launch, Program* program) const {
    const gs_tensor& x = launch.input(0);
    const size_t axis = ResolveAxis(op.axis, x.shape.rank);
    const Lines lines = LinesThrough(x.shape, axis, axis + 1);
    Queue(launch, program, GridOfLines(lines),
          {x, launch.output(0), Argument::Of(lines), x.type, wants_smallest, op.prefers_last});
  }

  ops::ArgExtreme op;
  bool wants_smallest;
};

struct CumSumKernel : Claim {
  explicit CumSumKernel(Node node) : Claim(node, kDeviceNumbers), op(node) {}

  Program* Prepare(const Launch& launch, size_t& /*workspace_bytes*/) const {
    const bool is_whole = !Contains(kDeviceFloats, launch.input(0).type);
    return CheckedProgram(launch,
                          {"general/reduce.cl", "SumAlong", kGroupSize, {{"WHOLE", is_whole}}});
  }

  void Run(const Launch& launch, Program* program) const {
    const gs_tensor& x = launch.input(ops::Cumulative::kX);
    const gs_tensor& axis = launch.input(ops::Cumulative::kAxis);
    Extent extent{static_cast<int>(x.shape.rank), {}};
    uint most_lines = 1;
    for (size_t i = 0; i < x.shape.rank; ++i) {
      extent.sizes[i] = SizeOf(x.shape, i, i + 1);
      most_lines = std::max(most_lines, SizeOf(x.shape) / extent.sizes[i]);
    }
    Queue(launch, program, GridOfItems(most_lines),
          {x, axis, launch.output(0), Argument::Of(extent), x.type, axis.type, op.exclusive,
           op.reverse, FaultSlot(launch, "axis {} is outside rank {}")});
  }

  ops::Cumulative op;
};

const Family kReductionFamily([](Kernels& kernels) {
  for (const ReducingOperator& each : kReducingOperators) kernels.Add<ReduceKernel>("", {each.op});
  kernels.Add<ArgExtremeKernel>("", {"ArgMax", "ArgMin"});
  kernels.Add<CumSumKernel>("", {"CumSum"});
});

}  // namespace
}  // namespace gs::gpu::general
