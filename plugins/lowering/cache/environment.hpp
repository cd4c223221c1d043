// All that a compilation depends on, apart from the model and its gears.
#pragma once

#include "onnx/produced_data.hpp"
#include "support/digest.hpp"
#include "target/target.hpp"

namespace gs::lowering {

// Covers the cache's format, the options, the processor, the devices, and the binaries of lowering,
// of the backends and of every plugin that offers operators.
Digest DigestOfEnvironment(const Target& target, gs_options options);

// Of the model source's binary, whose next version may produce other bytes from the same files.
Digest DigestOfReader(const Provenance& provenance);

}  // namespace gs::lowering
