#include "lower/control_converter.hpp"

#include <algorithm>

#include "gearshift/cpp/node.hpp"
#include "graph/control_layout.hpp"
#include "runtime/by_rank_kernel.hpp"
#include "runtime/control_kernels.hpp"

namespace gs::lowering {
namespace {

class ControlConverter {
 public:
  ControlConverter(LoweringGlobalData& global, const CompiledNode& node,
                   const std::vector<LoweredValue>& inputs, const Destinations& destinations)
      : global_(global),
        frames_(global.frames()),
        node_(node),
        inputs_(inputs),
        destinations_(destinations) {}

  LoweredControlFlow Convert() {
    for (size_t i = 0; i < node_.node->outputs.size(); ++i) {
      results_.emplace_back();
      if (destinations_.by_output.contains(i)) continue;
      results_[i] = frames_.Emit<BodyResult>(global_.GetOrCreateAllocator(Placement::kCpu),
                                             std::cref(node_.output(i)));
    }
    LoweredControlFlow lowered{.run = ConvertKernel()};
    for (const auto& result : results_) {
      lowered.results.push_back(result ? LoweredValue{result.Output(), result, lowered.run}
                                       : LoweredValue{});
    }
    return lowered;
  }

 private:
  ValueHolder ConvertKernel() {
    if (!node_.node->IsByRank()) return node_.node->Is("If") ? ConvertIf() : ConvertLoop();
    std::vector<Holder<Tensor>> tensors(inputs_.size());
    std::ranges::transform(inputs_, tensors.begin(), &LoweredValue::tensor);
    return frames_.Emit<RunByRank>(Frames::feeds(), std::cref(*node_.node), tensors, results_);
  }

  YieldResult::Manner MannerOf(size_t result, size_t carried) const {
    if (result >= carried) return YieldResult::Manner::kStacks;
    const gs_node described = DescribeNode(*node_.node);
    const bool extends =
        std::ranges::count(gs::Node(&described).Ints(kExtended), static_cast<int64_t>(result)) > 0;
    return extends ? YieldResult::Manner::kExtends : YieldResult::Manner::kReplaces;
  }

  // yield(i, tensor) emits the kernel that takes the body's output i.
  template <typename Yield>
  BodyGraph ConvertBody(size_t index, std::vector<LoweredValue> inputs, const Yield& yield) {
    const CompiledGraph& body = *node_.bodies[index];
    const auto captured = std::span(inputs_).subspan(node_.node->bodies[index].first_capture,
                                                     body.graph().inputs.size() - inputs.size());
    inputs.insert(inputs.end(), captured.begin(), captured.end());
    return frames_.InBody([&] {
      GraphConverter converter(body, global_, inputs, destinations_);
      converter.ConvertNodes();
      for (size_t i = 0; i < body.graph().outputs.size(); ++i) {
        if (destinations_.by_output.contains(i)) continue;
        const LoweredValue output = converter.ValueOf(body.graph().outputs[i]);
        converter.Read(output, yield(i, output.tensor));
      }
    });
  }

  ValueHolder ConvertIf() {
    const auto yield = [&](size_t i, const Holder<Tensor>& tensor) {
      return frames_.Emit<YieldResult>(tensor, results_[i], YieldResult::Manner::kReplaces);
    };
    const BodyGraph then_body = ConvertBody(kThen, {}, yield);
    const BodyGraph else_body = ConvertBody(kElse, {}, yield);
    std::vector<Holder<BodyResult>> held = results_;
    std::erase_if(held, [](const Holder<BodyResult>& result) { return !result; });
    return frames_.Emit<RunIf>(inputs_[0].tensor, held, then_body, else_body);
  }

  ValueHolder ConvertLoop() {
    const Graph& graph = node_.bodies[0]->graph();
    const auto state =
        frames_.Emit<LoopState>(std::cref(graph.values[graph.inputs[kLoopCount]]),
                                std::cref(graph.values[graph.inputs[kLoopCondition]]));
    std::vector<Holder<Tensor>> first(node_.node->bodies[0].first_capture);
    std::vector<LoweredValue> declared(first.size());
    for (size_t i = 0; i < first.size(); ++i) {
      first[i] = inputs_[i].tensor;
      declared[i].tensor =
          i < kFirstCarried ? state.Output(i) : results_[i - kFirstCarried].Output();
    }
    const size_t carried = first.size() - kFirstCarried;
    const auto yield = [&](size_t i, const Holder<Tensor>& tensor) -> ValueHolder {
      if (i < kFirstLoopResult) return frames_.Emit<YieldCondition>(tensor, state);
      const size_t result = i - kFirstLoopResult;
      return frames_.Emit<YieldResult>(tensor, results_[result], MannerOf(result, carried));
    };
    const BodyGraph body = ConvertBody(0, declared, yield);
    return frames_.Emit<RunLoop>(Frames::feeds(), state, first, results_, body);
  }

  LoweringGlobalData& global_;
  Frames& frames_;
  const CompiledNode& node_;
  const std::vector<LoweredValue>& inputs_;
  const Destinations& destinations_;
  std::vector<Holder<BodyResult>> results_;
};

}  // namespace

LoweredControlFlow LowerControlFlow(LoweringGlobalData& global, const CompiledNode& node,
                                    const std::vector<LoweredValue>& inputs,
                                    const Destinations& destinations) {
  return ControlConverter(global, node, inputs, destinations).Convert();
}

}  // namespace gs::lowering
