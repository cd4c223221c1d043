// From what a user calls a model to its files on this machine.
#pragma once

#include <string>

#include "gearshift/cpp/host.hpp"

namespace gs::checkpoint {

// Whether a path that could also be an ONNX file's is a checkpoint's. A hub id is no path.
bool LooksLikeCheckpoint(const std::string& model);

// A folder with a config.json, or a GGUF file. What exists locally is never taken for a hub id.
std::string Locate(Host host, const std::string& model, bool with_weights);

}  // namespace gs::checkpoint
