// `plugins list` and `plugins explain`. Both work from manifests alone.
#pragma once

#include <string>

#include "registry/catalog.hpp"
#include "steps/step_call.hpp"

namespace gs::framework {

void ListPlugins(const Catalog& catalog, Outcome& outcome);

// If the feature cannot be had, it throws why, and outcome still lists the candidates.
void ExplainFeature(const Catalog& catalog, const std::string& feature, Outcome& outcome);

}  // namespace gs::framework
