#include "runtime/by_rank_kernel.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

#include "gearshift/cpp/fork_safety.hpp"
#include "gearshift/cpp/node.hpp"
#include "gearshift/ops/shapes.hpp"
#include "graph/control_layout.hpp"
#include "graph/node_binding.hpp"

namespace gs::lowering {

RunByRank::RunByRank(Feeds& feeds, const Node& node, std::vector<Tensor*> inputs,
                     std::vector<BodyResult*> results)
    : feeds_(feeds),
      node_(node),
      body_(node.bodies[0].graph),
      inputs_(std::move(inputs)),
      results_(std::move(results)),
      is_by_length_(inputs_.size()),
      given_(inputs_.size()),
      shapes_(inputs_.size()) {
  const gs_node described = DescribeNode(node);
  for (const int64_t input : gs::Node(&described).Ints(kByLength)) is_by_length_.at(input) = true;
}

GraphInstance& RunByRank::ChooseMain() {
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const gs_shape& shape = inputs_[i]->shape;
    const Value& known = body_.values[body_.inputs[i]];
    shapes_[i] = known.any_rank ? ops::UnknownShape(shape.rank) : known.shape;
    if (is_by_length_[i] && shape.rank > 0)
      shapes_[i].sizes[shape.rank - 1] = SizeFromEnd(shape, 1);
  }
  const auto found = std::ranges::find(variants_, shapes_, &Variant::shapes);
  if (found != variants_.end()) return found->program.main(0);
  const DelayForks delay;
  const LoweredProgram& lowered = feeds_.late_compiler->ForRanks(node_, shapes_);
  return variants_.emplace_back(shapes_, lowered, feeds_).program.main(0);
}

void* RunByRank::AllocateResult(void* self, size_t output, gs_type type, const gs_shape* shape,
                                size_t /*bytes*/) {
  const auto& kernel = *static_cast<const RunByRank*>(self);
  const Value& known = kernel.body_.values[kernel.body_.outputs[output]];
  // What follows was planned on what the shape functions said at load.
  Require(type == known.type && Fits(*shape, known), "'", known.name, "' is ", TypeName(type),
          *shape, ", but was ", TypeName(known.type), known.shape, " when the model was loaded");
  return kernel.results_[output]->Allocate(*shape);
}

void RunByRank::Run() {
  GraphInstance& main = ChooseMain();
  for (size_t i = 0; i < inputs_.size(); ++i) {
    given_[i] = {inputs_[i]->type, 0, inputs_[i]->shape, inputs_[i]->memory};
  }
  // After a failure the run is over, so nothing needs these back then.
  const std::tuple outer(feeds_.inputs, feeds_.outputs, feeds_.buffers);
  feeds_.inputs = given_;
  feeds_.outputs = {this, AllocateResult};
  feeds_.buffers = {};
  main.Run();
  std::tie(feeds_.inputs, feeds_.outputs, feeds_.buffers) = outer;
}

}  // namespace gs::lowering
