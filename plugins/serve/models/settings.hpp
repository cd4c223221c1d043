// What the user has said about one model.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "gearshift/cpp/options.hpp"

namespace gs::serve {

struct ModelSettings {
  std::string name;      // As clients give it.
  std::string path;      // A file, a folder or a hub id.
  bool is_onnx = false;  // If not, it is a checkpoint.
  size_t max_queue = 0;  // The most requests that it holds at once, running or waiting.
  size_t max_batch = 0;  // The most rows that an ONNX model runs together; 0 if they may not be.
  OptionList options;    // For the graph manager, or for a checkpoint's text engine.

  bool rebalances = true;
  size_t max_moves = SIZE_MAX;   // In a layer, in one rebalance. SIZE_MAX is the default.
  double heartbeat_seconds = 0;  // The longest that other ranks may go without news of this one.
};

// From the step's options, which it checks against each other.
std::vector<ModelSettings> ReadModelSettings(const StepCall& call);

}  // namespace gs::serve
