// One run of a step, through the C interface.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/json.hpp"
#include "gearshift/step.h"

namespace gs::framework {

// What a step, or a pipeline, has to show. A failure leaves what was set before it.
struct Outcome {
  Json result = Json::object();
  std::optional<std::string> summary;
  // The caller may set it, to get the start of the summary early. False if that cannot be shown.
  std::function<bool(std::string_view piece)> stream = [](std::string_view) { return true; };
};

// The options have passed CheckOptions.
void CallStep(const gs_host& host, const gs_feature& step, const Json& options, Outcome& outcome);

}  // namespace gs::framework
