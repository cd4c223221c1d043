// A step's requests, from its flags or from a file of JSON Lines.
#pragma once

#include <string>
#include <vector>

#include "gearshift/io/step_output.hpp"

namespace gs::text {

struct GivenRequest {
  Json keys;
  std::string place;  // For messages, such as "requests.jsonl:3".
};

// Those of --requests, or one with the key `prompt` for each --prompt. There is at least one.
std::vector<GivenRequest> RequestsOf(const StepCall& call);

// The keys of a request that the sampling flags set.
Json SamplingKeysOf(const StepCall& call);

}  // namespace gs::text
