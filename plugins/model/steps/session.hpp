// One model in a graph manager of its own, with memory for its outputs.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "gearshift/cpp/hybrid.hpp"
#include "gearshift/cpp/stopwatch.hpp"
#include "gearshift/io/host_tensor.hpp"
#include "tensors/ports.hpp"

namespace gs::model {

struct TimedRun {
  gs_route route{};
  double ms = 0;
};

class Session {
 public:
  // Opens the model. Compiling waits for Build, so that a mistake in a request is found first.
  Session(Host host, const gs_model_source& source, const OptionList& options);
  Session(Host host, const std::string& model, const OptionList& options)
      : Session(host, {.struct_size = sizeof(gs_model_source), .path = model.c_str()}, options) {}
  void Build();

  const gs_graph_info& info() const { return manager_.Info(kGraph); }
  const gs_signature& signature() const { return *info().signature; }
  Ports inputs() const { return InputPorts(signature()); }
  std::span<const gs_shape> GearShapes(size_t gear) const {
    return manager_.GearShapes(kGraph, gear);
  }
  std::string Describe(gs_path path) const { return manager_.Describe(kGraph, path); }
  gs_cache_outcome cache_outcome() const { return manager_.CacheOutcome(kGraph); }

  // The time taken to open and to build.
  double load_ms() const { return load_ms_; }

  // Replaces outputs(), in the same memory where that is large enough.
  TimedRun Run(std::span<const gs_tensor> inputs);
  const std::vector<HostTensor>& outputs() const { return outputs_; }

 private:
  static constexpr gs_graph_id kGraph = 0;

  Host host_;
  GraphManager manager_;
  std::vector<HostTensor> outputs_;
  double load_ms_ = 0;
};

}  // namespace gs::model
