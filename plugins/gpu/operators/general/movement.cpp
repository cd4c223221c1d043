// The operators that copy elements to places that the shapes decide.
#include <bit>

#include "gearshift/ops/movement/concat.hpp"
#include "gearshift/ops/movement/masking.hpp"
#include "gearshift/ops/movement/pad.hpp"
#include "gearshift/ops/movement/slice.hpp"
#include "gearshift/ops/movement/transpose.hpp"
#include "operators/general/copies.hpp"

namespace gs::gpu::general {
namespace {

struct CopyKernel : Claim {
  using Claim::Claim;

  void Run(const Launch& launch, const StridedCopy& copy) const {
    copy.Run(launch, launch.input(0).memory, launch.output(0).memory);
  }
};

struct ExpandKernel : CopyKernel {
  using CopyKernel::CopyKernel;

  StridedCopy Prepare(const Launch& launch, size_t& /*workspace_bytes*/) const {
    const gs_tensor& x = launch.input(0);
    return {launch, x.type, Broadcasting(launch.output(0).shape, {x.shape})};
  }
};

struct TransposeKernel : CopyKernel {
  explicit TransposeKernel(Node node) : CopyKernel(node), op(node) {}

  StridedCopy Prepare(const Launch& launch, size_t& /*workspace_bytes*/) const {
    const gs_shape& shape = launch.input(0).shape;
    Walk walk = StartWalk();
    for (size_t axis = shape.rank; axis-- > 0;) {
      const size_t source = op.order.Source(axis, shape.rank);
      AddOuterAxis(walk, shape.sizes[source], {StrideOf(shape, source)});
    }
    return {launch, launch.input(0).type, walk};
  }

  ops::Transpose op;
};

struct SliceKernel : CopyKernel {
  explicit SliceKernel(Node node) : CopyKernel(node), op(node) {}

  StridedCopy Prepare(const Launch& launch, size_t& /*workspace_bytes*/) const {
    const gs_tensor& x = launch.input(0);
    const auto ranges = op.Ranges(launch);
    Walk walk = StartWalk();
    int64_t first = 0;
    for (size_t axis = x.shape.rank; axis-- > 0;) {
      AddOuterAxis(walk, ranges[axis].count, {ranges[axis].step * StrideOf(x.shape, axis)});
      first += ranges[axis].start * StrideOf(x.shape, axis);
    }
    return {launch, x.type, walk, first};
  }

  ops::Slice op;
};

// Concat and Split.
struct PartsKernel : Claim {
  explicit PartsKernel(Node node)
      : Claim(node),
        joins(node.op() == "Concat"),
        axis(ResolveAxis(joins ? ops::Concat(node).axis : ops::Split(node).axis(),
                         node.input(0).shape.rank)) {}

  PartsCopy Prepare(const Launch& launch, size_t& /*workspace_bytes*/) const {
    return PartsCopy(launch);
  }

  void Run(const Launch& launch, const PartsCopy& copy) const {
    const gs_node& node = *launch.get();
    if (joins) {
      copy.Run(launch, PartsCopy::Way::kJoin, launch.output(0), {node.inputs, node.input_count},
               axis);
    } else {
      copy.Run(launch, PartsCopy::Way::kSplit, launch.input(0), {node.outputs, node.output_count},
               axis);
    }
  }

  bool joins;
  size_t axis;
};

// Pad and Tile, which is a Pad that wraps around.
class PaddingKernel : Claim {
 public:
  struct Plan {
    Program* program;
    Padding padding;
  };

  explicit PaddingKernel(Node node) : Claim(node) {
    if (node.op() == "Tile") return;
    filler_bits_ = std::bit_cast<uint32_t>(pad_.emplace(node).constant());
    if (filler_bits_ != 0) RequireType(node.input(0).type, ops::kOnlyFloat32);
  }

  Plan Prepare(const Launch& launch, size_t& /*workspace_bytes*/) const {
    const gs_shape& shape = launch.input(0).shape;
    const ops::PaddedAxes axes = pad_ ? pad_->Axes(launch) : TiledAxes(launch);
    Padding padding{.count = SizeOf(launch.output(0).shape),
                    .rank = static_cast<uint>(shape.rank),
                    .mode = static_cast<int>(pad_ ? pad_->mode() : ops::PadMode::kWrap)};
    for (size_t i = 0; i < shape.rank; ++i) {
      const ops::PaddedAxis& axis = axes[i];
      padding.first += static_cast<uint>(axis.first * StrideOf(shape, i));
      padding.axes[shape.rank - 1 - i] = {DivisorOf(axis.size), static_cast<int>(axis.before),
                                          static_cast<int>(axis.kept),
                                          static_cast<int>(StrideOf(shape, i))};
    }
    return {CheckedProgram(launch, {"general/move.cl", "Pad", kGroupSize}), padding};
  }

  void Run(const Launch& launch, const Plan& plan) const {
    Queue(launch, plan.program, GridOfItems(plan.padding.count),
          {launch.input(0), OptionalInput(launch, ops::Pad::kConstant), launch.output(0),
           Argument::Of(plan.padding), BitsType(launch.input(0).type), filler_bits_});
  }

 private:
  static_assert(static_cast<int>(ops::PadMode::kReflect) == kPadByReflecting &&
                static_cast<int>(ops::PadMode::kEdge) == kPadWithEdge &&
                static_cast<int>(ops::PadMode::kWrap) == kPadByWrapping);

  static ops::PaddedAxes TiledAxes(Node node) {
    ops::PaddedAxes axes;
    for (size_t i = 0; i < node.input(0).shape.rank; ++i) {
      axes[i] = {.kept = node.input(0).shape.sizes[i], .size = node.output(0).shape.sizes[i]};
    }
    return axes;
  }

  std::optional<ops::Pad> pad_;
  uint32_t filler_bits_ = 0;
};

struct TriluKernel : Claim {
  explicit TriluKernel(Node node) : Claim(node), op(node) {}

  Program* Prepare(const Launch& launch, size_t& /*workspace_bytes*/) const {
    return CheckedProgram(launch, {"general/move.cl", "KeepTriangle", kGroupSize});
  }

  void Run(const Launch& launch, Program* program) const {
    const gs_tensor& x = launch.input(0);
    Queue(launch, program, GridOfItems(SizeOf(x.shape)),
          {x, OptionalInput(launch, ops::Trilu::kDiagonal), launch.output(0), SizeOf(x.shape),
           Argument::Of(DivisorOf(SizeFromEnd(x.shape, 2))),
           Argument::Of(DivisorOf(SizeFromEnd(x.shape, 1))), BitsType(x.type), op.upper});
  }

  ops::Trilu op;
};

const Family kMovementFamily([](Kernels& kernels) {
  kernels.Add<ExpandKernel>("", {"Expand"});
  kernels.Add<TransposeKernel>("", {"Transpose"});
  kernels.Add<SliceKernel>("", {"Slice"});
  kernels.Add<PartsKernel>("", {"Concat", "Split"});
  kernels.Add<PaddingKernel>("", {"Pad", "Tile"});
  kernels.Add<TriluKernel>("", {"Trilu"});
});

}  // namespace
}  // namespace gs::gpu::general
