// A model on which gears are tried one at a time. It goes past the graph manager, which would never
// send a gear's shapes to the fallback, so that both run on the same weights and the same threads.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "gearshift/cpp/hybrid.hpp"
#include "gearshift/io/host_tensor.hpp"
#include "tensors/ports.hpp"

namespace gs::model {

class TestBench {
 public:
  // A loaded program. The bench must outlive it.
  class Path {
   public:
    // Returns milliseconds.
    double Time(std::span<const gs_tensor> inputs);

    // The most that its runs have needed.
    uint64_t workspace_bytes() const { return Statistics().peak_bytes; }
    // Its plan, what was folded for its shapes, and weights that no other path has in that layout.
    uint64_t own_bytes() const { return own_bytes_; }

    void Trim() { bench_.lowering_->trim(executor_.get()); }

   private:
    friend class TestBench;
    Path(TestBench& bench, const gs_compile_request& request);
    gs_executor_statistics Statistics() const;

    TestBench& bench_;
    std::shared_ptr<gs_program> program_;
    std::shared_ptr<gs_executor> executor_;
    uint64_t own_bytes_ = 0;
  };

  // Takes lowering's options.
  TestBench(Host host, const std::string& path, const OptionList& options);

  Ports inputs() const { return InputPorts(*lowering_->signature(model_.get())); }

  Path LoadFallback();
  Path LoadGear(std::span<const gs_shape> shapes);

 private:
  Host host_;
  Feature<gs_lowering> lowering_;
  std::shared_ptr<gs_model> model_;
  std::vector<HostTensor> outputs_;
};

}  // namespace gs::model
