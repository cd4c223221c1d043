// A model compiled and lowered: for a set of gears, or for any shapes.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "gearshift/lowering.h"
#include "late_programs.hpp"
#include "lower/lower_graph.hpp"
#include "model.hpp"

namespace gs::lowering {

class Program {
 public:
  Program(std::shared_ptr<Model> model, GearSet gears, bool uses_cache);
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;

  Model& model() const { return *model_; }
  std::span<const std::unique_ptr<CompiledGraph>> entries() const { return entries_; }
  const LoweredProgram& lowered() const { return lowered_; }
  LatePrograms& late() const { return late_; }
  const LoweredSizes& sizes() const { return sizes_; }
  gs_cache_outcome cache_outcome() const { return cache_outcome_; }

  // With one executor, and apart from the weights.
  size_t EstimatedBytes() const;

  // Call it while an executor is loaded. The first call that succeeds ends the load: it checks the
  // model's files, and stores a program that the cache lacked.
  void FinishLoad() const;

 private:
  void Compile(GearSet gears);
  std::unique_ptr<CompiledGraph> CompileGear(size_t gear, std::span<const gs_shape> shapes) const;

  std::shared_ptr<Model> model_;
  CompiledGraphs entries_;
  LoweredProgram lowered_;
  LoweredSizes sizes_;
  mutable LatePrograms late_{*model_};
  gs_cache_outcome cache_outcome_ = GS_CACHE_OFF;
  std::optional<CacheName> missing_entry_;
  mutable std::mutex finish_mutex_;
  mutable bool is_finished_ = false;
};

// The JSON object of gs_lowering.describe.
std::string Describe(const Program& program);

}  // namespace gs::lowering
