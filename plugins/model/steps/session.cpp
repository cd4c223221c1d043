// One model in a graph manager of its own, with memory for its outputs.
#include "steps/session.hpp"

#include "tensors/outputs.hpp"

namespace gs::model {

Session::Session(Host host, const gs_model_source& source, const OptionList& options)
    : host_(host), manager_(host) {
  const Stopwatch watch;
  manager_.AddGraph(kGraph, source, options);
  load_ms_ = watch.ms();
  outputs_.resize(signature().output_count);
}

void Session::Build() {
  const Stopwatch watch;
  manager_.BuildGraph(kGraph);
  load_ms_ += watch.ms();
}

TimedRun Session::Run(std::span<const gs_tensor> inputs) {
  host_.ThrowIfCancelled();
  const Stopwatch watch;
  const gs_route route = manager_.RunGraph(kGraph, inputs, OutputsInto(outputs_));
  return {route, watch.ms()};
}

}  // namespace gs::model
