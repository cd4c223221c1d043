// What `plugins check` found, for people and for scripts.
#pragma once

#include <string>
#include <vector>

#include "registry/helper_process.hpp"
#include "steps/step_call.hpp"

namespace gs::framework {

struct Finding {
  bool operator==(const Finding&) const = default;

  std::string feature;  // Empty for a check of the whole file.
  std::string check;
  News verdict = News::kFailed;
  std::string message;
};

using Findings = std::vector<Finding>;

// Fills in the outcome, and then throws the failures, if any.
void Conclude(const std::string& path, const Findings& findings, Outcome& outcome);

}  // namespace gs::framework
