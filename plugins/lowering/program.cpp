#include "program.hpp"

#include <exception>
#include <thread>

#include "passes/optimize.hpp"
#include "runtime/feeds.hpp"

namespace gs::lowering {

Program::Program(std::shared_ptr<Model> model, std::span<const gs_shape> gear_shapes,
                 size_t gear_count)
    : model_(std::move(model)), entries_(gear_count) {
  if (gear_count == 0) {
    entries_.push_back(
        std::make_unique<CompiledGraph>("dynamic", model_->graph(), model_->target()));
  } else {
    CompileGears(gear_shapes);
  }
  // Known sizes, and the partition, can give a node to another kernel.
  for (const auto& entry : entries_) model_->attachments().Extend(entry->graph(), model_->target());

  std::vector<WeightRequest> requests;
  for (const auto& entry : entries_) entry->RequestWeights(requests);
  model_->resources().PlaceWeights(requests);
  for (const auto& entry : entries_) {
    WithContext([&] { entry->CompileRegions(); }, entry->name());
  }
  sizes_ = Lower(entries_, model_->target().devices(), model_->memory_limit_bytes(), lowered_);
}

void Program::CompileGears(std::span<const gs_shape> gear_shapes) {
  const size_t input_count = model_->graph().inputs.size();
  const size_t thread_count = std::min(model_->thread_limit(), entries_.size());
  // Kept by gear, so that the error reported does not depend on which thread was faster.
  std::vector<std::exception_ptr> errors(entries_.size());
  const auto compile_share = [&](size_t first) {
    for (size_t gear = first; gear < entries_.size(); gear += thread_count) {
      try {
        entries_[gear] = CompileGear(gear, gear_shapes.subspan(gear * input_count, input_count));
      } catch (...) {
        errors[gear] = std::current_exception();
      }
    }
  };
  {
    std::vector<std::jthread> helpers;
    for (size_t first = 1; first < thread_count; ++first)
      helpers.emplace_back(compile_share, first);
    compile_share(0);
  }
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
}

std::unique_ptr<CompiledGraph> Program::CompileGear(size_t gear,
                                                    std::span<const gs_shape> shapes) const {
  const std::string name = StrCat("gear ", gear);
  Graph graph = model_->graph();
  std::string described;
  for (size_t i = 0; i < shapes.size(); ++i) {
    Value& input = graph.values[graph.inputs[i]];
    Require(shapes[i].rank <= GS_MAX_RANK, name, ": input '", input.name, "' has too many axes");
    Require(IsStatic(shapes[i]) && Fits(shapes[i], input.shape), name, ": input '", input.name,
            "' is ", input.shape, ", and cannot be fixed as ", shapes[i]);
    input.shape = shapes[i];
    described += StrCat(i > 0 ? ", " : "", input.name, ' ', input.shape);
  }
  return WithContext(
      [&] {
        Optimize(graph, model_->target());
        model_->resources().ShareConstants(graph);
        return std::make_unique<CompiledGraph>(name, std::move(graph), model_->target());
      },
      name, " (", described, ")");
}

}  // namespace gs::lowering
