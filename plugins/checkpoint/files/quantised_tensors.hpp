// A config.json's quantization_config, and the groups of tensors that it stands for.
#pragma once

#include "files/json_file.hpp"
#include "files/stored_tensor.hpp"

namespace gs::checkpoint {

// "fp8", "mxfp4", or empty for none. Any other is refused.
std::string QuantisationMethod(const Json& config);

// Each group of codes and scales becomes one tensor.
void JoinQuantisedTensors(const Json& config, StoredTensors& tensors);

}  // namespace gs::checkpoint
