// The gear graph and the dynamic graph of one model, built together.
#pragma once

#include <optional>
#include <span>

#include "added_gears.hpp"
#include "executor_pool.hpp"
#include "gearshift/hybrid.h"
#include "shifting/shifter.hpp"

namespace gs::hybrid {

class Build {
 public:
  // Builds those that info asks for, in parallel. If both fail, the gear graph's error is thrown.
  Build(const gs_lowering& lowering, gs_model* model, const gs_graph_info& info,
        const GraphOptions& options, const Warn& warn);

  // Null if the options did not ask for that path.
  ExecutorPool* Find(gs_path path);

  AddedGears& added_gears() { return added_gears_; }

  // Null without the option auto_gears, or without a fallback.
  GearShifter* shifter() { return shifter_ ? &*shifter_ : nullptr; }

 private:
  std::optional<ExecutorPool> gears_;
  std::optional<ExecutorPool> dynamic_;
  AddedGears added_gears_;
  std::optional<GearShifter> shifter_;
};

}  // namespace gs::hybrid
