// The programs that only a run can ask for. Each is compiled once, and shares the model's weights.
#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "model.hpp"
#include "runtime/by_rank_kernel.hpp"

namespace gs::lowering {

// Thread-safe.
class LatePrograms final : public LateCompiler {
 public:
  explicit LatePrograms(Model& model) : model_(model) {}

  const LoweredProgram& ForRanks(const Node& node, std::span<const gs_shape> shapes) override;

  // The entry with these of the signature's defaults as further inputs.
  const LoweredProgram& ForDefaults(const CompiledGraph& entry, const std::vector<size_t>& fed);

 private:
  struct Compiled {
    CompiledGraphs entries;
    LoweredProgram lowered;
  };

  std::unique_ptr<Compiled> Compile(const std::string& name, Graph graph, CompiledGraph::Role role);

  Model& model_;
  std::mutex mutex_;
  std::map<std::pair<const Node*, std::string>, std::unique_ptr<Compiled>> by_ranks_;
  std::map<std::pair<const CompiledGraph*, std::vector<size_t>>, std::unique_ptr<Compiled>> by_fed_;
};

}  // namespace gs::lowering
