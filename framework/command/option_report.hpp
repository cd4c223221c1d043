// `plugins options`: the schemas of steps and of runtime options, from manifests alone.
#pragma once

#include <string>

#include "registry/catalog.hpp"
#include "steps/step_call.hpp"

namespace gs::framework {

// Without a name: every step, and every other feature that has options.
void ListOptions(const Catalog& catalog, const std::string& feature, Outcome& outcome);

}  // namespace gs::framework
