// The graph manager's options for a step.
#pragma once

#include <vector>

#include "gearshift/cpp/hybrid.hpp"
#include "gearshift/cpp/step.hpp"
#include "tensors/ports.hpp"

namespace gs::model {

// extra is added to what the call asks for.
OptionList GraphOptions(const StepCall& call, const OptionList& extra = {});

bool HasGears(const OptionList& options);

// Options that make a gear of each distinct request, given as its input shapes. A model whose
// sizes are all fixed gets one gear, or none if it has an empty input or only scalars.
OptionList GearsFor(Ports inputs, const std::vector<std::vector<gs_shape>>& requests);

}  // namespace gs::model
