// A step's options that stand for runtime options of another feature, as their "sets" says.
#pragma once

#include "base/json.hpp"
#include "registry/catalog.hpp"

namespace gs::framework {

// CheckOptions, which also holds each value to the runtime option that it sets.
Json CheckStepOptions(const Catalog& catalog, const std::string& name, const Feature& step,
                      const Invocation& invocation);

// Adds, under the name of each feature whose options the step sets, a list of NAME=VALUE.
Json WithSettings(const Feature& step, Json options);

// For showing: each option has the help, choices, limits and default of the one that it sets.
Feature Described(const Catalog& catalog, Feature step);

// For stored pipelines, which must go on running: rewrites retired options as today's.
void ReplaceRetiredOptions(const Catalog& catalog, const Feature& step, Invocation& invocation);

}  // namespace gs::framework
