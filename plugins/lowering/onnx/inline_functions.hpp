// Replaces each call of one of the model's own functions with that function's nodes.
#pragma once

#include "onnx/model_file.hpp"

namespace gs::lowering {

// Afterwards the passes can fold and fuse across what were calls. UNSUPPORTED if calls nest too
// deeply, as those of a recursive function do, or expand to too many nodes.
void InlineFunctions(ModelFile& file);

}  // namespace gs::lowering
