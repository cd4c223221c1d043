// How those of a graph's outputs that are the model's reach the caller's memory.
#pragma once

#include <map>
#include <utility>
#include <vector>

#include "compile/compiled_graph.hpp"
#include "lower/frames.hpp"
#include "runtime/output_kernels.hpp"

namespace gs::lowering {

// A Main has one for each of its outputs. A branch has those that its If passes on to it.
struct Destinations {
  Holder<FeedOutputs> callers;
  std::map<size_t, size_t> by_output;  // The model's number for each.
  bool is_main = false;
};

// Each value is paired with the model's number for it.
struct OutputPlan {
  OutputPlan(const CompiledGraph& compiled, const Destinations& destinations);

  Destinations PassedOnBy(const Node& node) const;

  Holder<FeedOutputs> callers;
  std::map<ValueId, size_t> in_place;   // Its kernel writes straight into that memory.
  std::map<ValueId, size_t> passed_on;  // Of an If, whose branches see to it. Nothing reads it.
  std::vector<std::pair<ValueId, size_t>> copied;
};

}  // namespace gs::lowering
