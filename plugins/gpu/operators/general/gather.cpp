// The operators that copy the elements that indices name. The device checks each index.
#include "gearshift/ops/movement/gather.hpp"

#include "operators/general/common.hpp"

namespace gs::gpu::general {
namespace {

class GatherKernel : Claim {
 public:
  struct Plan {
    Program* program;
    Walk walk;
    IndexedAxes axes;
    size_t unit_bytes;
  };

  explicit GatherKernel(Node node)
      : Claim(node),
        takes_tuples_(node.op() == "GatherND"),
        takes_elements_(node.op() == "GatherElements"),
        axis_(ResolveAxis(FirstIndexedAxis(node), node.input(kData).shape.rank)) {}

  Plan Prepare(const Launch& launch, size_t& /*workspace_bytes*/) const {
    const gs_tensor& data = launch.input(kData);
    const gs_tensor& indices = launch.input(kIndices);
    const size_t depth = takes_tuples_ ? SizeFromEnd(indices.shape, 1) : 1;
    // The axes after the indexed ones make up a row, which is copied in wide units.
    const size_t bytes = ElementBytes(data.type);
    const size_t row_bytes = takes_elements_ ? bytes : SizeOf(data.shape, axis_ + depth) * bytes;
    Plan plan{CheckedProgram(launch, {"general/move.cl", "Gather", kGroupSize}),
              StartWalk(),
              {indices.type, static_cast<uint>(depth), {}, {}},
              UnitDividing(row_bytes)};
    const auto in_units = [&](size_t count) {
      return static_cast<uint>(count * bytes / plan.unit_bytes);
    };
    for (size_t i = 0; i < depth; ++i) {
      plan.axes.sizes[i] = static_cast<uint>(data.shape.sizes[axis_ + i]);
      plan.axes.strides[i] = in_units(StrideOf(data.shape, axis_ + i));
    }
    if (takes_elements_) {
      for (size_t axis = data.shape.rank; axis-- > 0;) {
        AddOuterAxis(
            plan.walk, indices.shape.sizes[axis],
            {axis == axis_ ? 0 : StrideOf(data.shape, axis), StrideOf(indices.shape, axis)});
      }
      return plan;
    }
    // The axes before them hold tables. Gather looks up all tuples in each table, and GatherND
    // gives each table its share of them.
    const int64_t share = SizeOf(indices.shape, takes_tuples_ ? axis_ : 0);
    const auto tuple = static_cast<int64_t>(depth);
    AddOuterAxis(plan.walk, in_units(row_bytes / bytes), {1, 0});
    AddOuterAxis(plan.walk, share / tuple, {0, tuple});
    AddOuterAxis(plan.walk, SizeOf(data.shape, 0, axis_),
                 {in_units(SizeOf(data.shape, axis_)), takes_tuples_ ? share : 0});
    return plan;
  }

  void Run(const Launch& launch, const Plan& plan) const {
    Queue(launch, plan.program, GridOfItems(plan.walk.count),
          {launch.input(kData), launch.input(kIndices), launch.output(0), Argument::Of(plan.walk),
           Argument::Of(plan.axes), plan.unit_bytes,
           FaultSlot(launch, "index {} is out of range: its axis has the size {}")});
  }

 private:
  using enum ops::Indexed::Input;

  int64_t FirstIndexedAxis(Node node) const {
    if (takes_tuples_) return ops::GatherND(node).batch_axes;
    return takes_elements_ ? ops::GatherElements(node).axis : ops::Gather(node).axis;
  }

  bool takes_tuples_;
  bool takes_elements_;
  size_t axis_;
};

const Family kGatherFamily([](Kernels& kernels) {
  kernels.Add<GatherKernel>("", {"Gather", "GatherElements", "GatherND"});
});

}  // namespace
}  // namespace gs::gpu::general
