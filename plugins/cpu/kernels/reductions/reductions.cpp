// The Reduce kernels. They read the input once, in order, while totals in the workspace follow with
// a stride of 0 along the reduced axes.
#include <numeric>
#include <utility>

#include "gearshift/ops/reductions/reduce.hpp"
#include "kernels/kernels.hpp"
#include "kernels/loop_nest.hpp"
#include "kernels/loops.hpp"
#include "kernels/scalar.hpp"

namespace gs::cpu::general {
namespace {

// A reducer has the total of no elements, takes one in, and turns a total into the result.
template <typename T>
struct SumReducer {
  using Element = T;
  using Total = std::conditional_t<std::is_integral_v<T>, int64_t, T>;
  static constexpr Accumulation kAccumulation = Accumulation::kSum;
  static constexpr Total kEmpty = 0;
  static Total Step(Total total, T x) {
    return static_cast<Total>(Wrapping(total) + Wrapping(Total{x}));
  }
  static T Finish(Total total, size_t /*count*/) { return static_cast<T>(total); }
};

template <typename T>
struct MeanReducer : SumReducer<T> {
  using Total = typename SumReducer<T>::Total;
  static T Finish(Total total, size_t count) {
    if (std::is_integral_v<T> && count == 0) return 0;
    return static_cast<T>(total / static_cast<Total>(count));
  }
};

template <typename T>
struct LogSumReducer : SumReducer<T> {
  using Total = typename SumReducer<T>::Total;
  static T Finish(Total total, size_t /*count*/) { return Convert<T>(std::log(total)); }
};

template <typename T>
struct L1Reducer : SumReducer<T> {
  using Total = typename SumReducer<T>::Total;
  static constexpr Accumulation kAccumulation = Accumulation::kSumOfMagnitudes;
  static Total Step(Total total, T x) {
    return static_cast<Total>(Wrapping(total) + (x < 0 ? -Wrapping(Total{x}) : Wrapping(Total{x})));
  }
};

template <typename T>
struct SumSquareReducer : SumReducer<T> {
  using Total = typename SumReducer<T>::Total;
  static constexpr Accumulation kAccumulation = Accumulation::kSumOfSquares;
  static Total Step(Total total, T x) {
    return static_cast<Total>(Wrapping(total) + Wrapping(Total{x}) * Wrapping(Total{x}));
  }
};

template <typename T>
struct L2Reducer : SumSquareReducer<std::conditional_t<std::is_integral_v<T>, double, T>> {
  using Element = T;
  static T Finish(double total, size_t /*count*/) { return Convert<T>(std::sqrt(total)); }
};

template <typename T>
struct ProductReducer {
  using Element = T;
  using Total = T;
  static constexpr Accumulation kAccumulation = Accumulation::kProduct;
  static constexpr Total kEmpty = 1;
  static T Step(T total, T x) { return static_cast<T>(Wrapping(total) * Wrapping(x)); }
  static T Finish(T total, size_t /*count*/) { return total; }
};

// The sum is kept relative to the largest element so far, so that it never overflows.
template <typename T>
struct LogSumExpReducer {
  using Element = T;
  struct Total {
    double largest;
    double sum;
  };
  static constexpr Total kEmpty = {-std::numeric_limits<double>::infinity(), 0};
  static Total Step(Total total, double x) {
    if (x > total.largest) return {x, total.sum * std::exp(total.largest - x) + 1};
    return {total.largest, total.sum + (x == total.largest ? 1 : std::exp(x - total.largest))};
  }
  static T Finish(Total total, size_t /*count*/) {
    return Convert<T>(total.largest + std::log(total.sum));
  }
};

template <typename T, bool kLargest>
struct ExtremeReducer {
  using Element = std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>;
  using Total = Element;
  using Limits = std::numeric_limits<T>;
  static constexpr Accumulation kAccumulation = kLargest ? Accumulation::kMax : Accumulation::kMin;
  static constexpr Total kEmpty = Limits::has_infinity
                                      ? (kLargest ? -Limits::infinity() : Limits::infinity())
                                      : (kLargest ? Limits::lowest() : Limits::max());
  static Total Step(Total total, Element x) {
    return kLargest ? Larger(total, x) : Smaller(total, x);
  }
  static Element Finish(Total total, size_t /*count*/) { return total; }
};

template <typename T>
using MaxReducer = ExtremeReducer<T, true>;
template <typename T>
using MinReducer = ExtremeReducer<T, false>;

template <typename Reducer>
void AccumulateElements(const Tile& tile) {
  for (size_t row = 0; row < tile.rows; ++row) {
    const auto* input = tile.DenseRow<typename Reducer::Element>(row);
    auto* totals = tile.Row<typename Reducer::Total>(0, row);
    const auto step = [](auto total, auto x) { return Reducer::Step(total, x); };
    if (tile.operands[0].column_stride == 0) {
      *totals = std::accumulate(input, input + tile.columns, *totals, step);
    } else {
      std::transform(totals, totals + tile.columns, input, totals, step);
    }
  }
}

// A reducer without its types.
struct ReducerLoops {
  void (*start)(void* totals, size_t begin, size_t end);
  TileLoop* accumulate;
  void (*finish)(const void* totals, size_t begin, size_t end, size_t count, void* output);
  size_t total_bytes;
  bool on_vectors;
};

template <typename Reducer>
ReducerLoops LoopsOf(InstructionSet set) {
  using Element = typename Reducer::Element;
  using Total = typename Reducer::Total;
  ReducerLoops loops{.total_bytes = sizeof(Total)};
  loops.start = [](void* totals, size_t begin, size_t end) {
    std::fill_n(static_cast<Total*>(totals) + begin, end - begin, Reducer::kEmpty);
  };
  if constexpr (std::is_same_v<Element, float> && requires { Reducer::kAccumulation; }) {
    loops.accumulate = VectorAccumulateLoop(set, Reducer::kAccumulation);
    loops.on_vectors = true;
  } else {
    loops.accumulate = AccumulateElements<Reducer>;
  }
  loops.finish = [](const void* totals, size_t begin, size_t end, size_t count, void* output) {
    for (size_t i = begin; i < end; ++i) {
      static_cast<Element*>(output)[i] =
          Reducer::Finish(static_cast<const Total*>(totals)[i], count);
    }
  };
  return loops;
}

using SummedTypes = TypeList<float, double, int32_t, int64_t>;
using OrderedTypes = SummedTypes::And<int8_t, uint8_t, bool>;

template <template <typename> typename Reducer, typename Types>
ReducerLoops FindReducer(InstructionSet set, gs_type type) {
  return WithType(Types{}, type, [=]<typename T>(T) { return LoopsOf<Reducer<T>>(set); });
}

struct ReductionEntry {
  const char* op;
  ReducerLoops (*find)(InstructionSet set, gs_type type);
};

constexpr std::array<ReductionEntry, 10> kReductionEntries = {{
    {"ReduceSum", FindReducer<SumReducer, SummedTypes>},
    {"ReduceMean", FindReducer<MeanReducer, SummedTypes>},
    {"ReduceProd", FindReducer<ProductReducer, SummedTypes>},
    {"ReduceLogSum", FindReducer<LogSumReducer, SummedTypes>},
    {"ReduceLogSumExp", FindReducer<LogSumExpReducer, SummedTypes>},
    {"ReduceSumSquare", FindReducer<SumSquareReducer, SummedTypes>},
    {"ReduceL1", FindReducer<L1Reducer, SummedTypes>},
    {"ReduceL2", FindReducer<L2Reducer, SummedTypes>},
    {"ReduceMax", FindReducer<MaxReducer, OrderedTypes>},
    {"ReduceMin", FindReducer<MinReducer, OrderedTypes>},
}};

struct ReductionPlan {
  ReducerLoops loops;
  LoopNest nest;
  size_t outputs;
  // Independent parts of the input. Each total belongs to one, so threads never change a result.
  size_t slabs;
};

class ReduceKernel {
 public:
  ReduceKernel(Node node, gs_device* device)
      : op_(node), set_(Device::From(device).instruction_set()), type_(node.input(0).type) {
    while (node.op() != kReductionEntries.at(entry_).op) ++entry_;
    RequireSupport(Loops().accumulate != nullptr, "the CPU has no ", node.op(), " of ",
                   TypeName(type_));
  }

  const char* variant() const { return Loops().on_vectors ? NameOf(set_) : "plain"; }

  ReductionPlan Prepare(const Launch& launch, size_t& workspace_bytes) const {
    const gs_shape& shape = launch.input(0).shape;
    const AxisSet reduced = op_.Axes(launch).value_or(AxisSet());
    gs_shape totals = shape;
    for (size_t axis = 0; axis < shape.rank; ++axis) {
      if (reduced[axis]) totals.sizes[axis] = 1;
    }
    ReductionPlan plan{Loops(), LoopNest::Broadcasting(shape, std::array{&std::as_const(totals)}),
                       ElementCount(totals), 1};
    if (plan.nest.count() > 0 && plan.nest.outermost().strides[0] != 0) {
      plan.slabs = plan.nest.outermost().size;
    }
    workspace_bytes = plan.outputs * plan.loops.total_bytes;
    return plan;
  }

  void Run(const Launch& launch, const ReductionPlan& plan) const {
    void* totals = gs_memory_address(launch.workspace());
    void* output = Data<void>(launch.output(0));
    const Addresses addresses{Data<void>(launch.input(0)), {totals}};
    const size_t slab_inputs = plan.nest.count() / plan.slabs;
    const size_t slab_outputs = plan.outputs / plan.slabs;
    const auto reduce_slabs = [&](size_t begin, size_t end) {
      plan.loops.start(totals, begin * slab_outputs, end * slab_outputs);
      plan.nest.ForEachTile(addresses, begin * slab_inputs, end * slab_inputs,
                            plan.loops.accumulate);
      plan.loops.finish(totals, begin * slab_outputs, end * slab_outputs,
                        slab_inputs / slab_outputs, output);
    };
    Device::From(launch.device())
        .ParallelRanges(plan.slabs, kGrain / (slab_inputs + 1) + 1, reduce_slabs);
  }

 private:
  ReducerLoops Loops() const { return kReductionEntries[entry_].find(set_, type_); }

  ops::Reduce op_;
  InstructionSet set_;
  gs_type type_;
  size_t entry_ = 0;
};

}  // namespace

void AddReductionKernels(OperatorSet& set) {
  for (const ReductionEntry& entry : kReductionEntries) {
    set.AddKernel<ReduceKernel>("cpu", "", entry.op);
  }
}

}  // namespace gs::cpu::general
