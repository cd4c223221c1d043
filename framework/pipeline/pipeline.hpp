// Checks a whole pipeline, and then runs its steps in order.
#pragma once

#include <string>

#include "host.hpp"

namespace gs::framework {

struct PipelineRequest {
  std::string path;
  Strings assignments;  // NAME=VALUE
  bool check_only = false;
};

// The result's key "steps" holds each step's result by id, as far as the run got.
void RunPipeline(const Host& host, const PipelineRequest& request, Outcome& outcome);

// Writes to `path` the lock of all plugins that a run may load. An earlier lock has no say.
void LockPipeline(const Host& host, const PipelineRequest& request, const std::string& path,
                  Outcome& outcome);

}  // namespace gs::framework
