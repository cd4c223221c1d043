// The operators that make a tensor out of sizes.
#include "gearshift/ops/movement/generators.hpp"

#include "gearshift/ops/movement/range.hpp"
#include "operators/general/common.hpp"

namespace gs::gpu::general {
namespace {

// ConstantOfShape is a Range with steps of zero.
class RampKernel : Claim {
 public:
  struct Plan {
    Program* program;
    int64_t start;  // Both are the bits of an element.
    int64_t delta;
  };

  explicit RampKernel(Node node) : Claim(node), type_(node.output(0).type) {
    if (node.op() == "Range") {
      RequireType(type_,
                  {ops::kIndexTypes.bits | ops::kOnlyFloat32.bits, "float32, int32 and int64"});
    } else {
      filler_ = ops::ConstantOfShape(node).element;
      type_ = BitsType(type_);
    }
  }

  Plan Prepare(const Launch& launch, size_t& /*workspace_bytes*/) const {
    Program* program = CheckedProgram(launch, {"general/map.cl", "Ramp", kGroupSize});
    if (filler_) return {program, static_cast<int64_t>(*filler_), 0};
    const auto bits = [&](size_t input) {
      int64_t element = 0;
      std::memcpy(&element, Data<void>(launch.input(input)), ElementBytes(type_));
      return element;
    };
    return {program, bits(ops::Range::kStart), bits(ops::Range::kDelta)};
  }

  void Run(const Launch& launch, const Plan& plan) const {
    const gs_tensor& y = launch.output(0);
    Queue(launch, plan.program, GridOfItems(SizeOf(y.shape)),
          {y, type_, SizeOf(y.shape), plan.start, plan.delta});
  }

 private:
  gs_type type_;
  std::optional<uint64_t> filler_;
};

const Family kGeneratorFamily([](Kernels& kernels) {
  kernels.Add<RampKernel>("", {"ConstantOfShape", "Range"});
});

}  // namespace
}  // namespace gs::gpu::general
