// The inputs and outputs that the caller keeps in the second backend's memory.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "target/devices.hpp"

namespace gs::lowering {

// Places in the signature.
struct DevicePorts {
  std::vector<size_t> inputs;
  std::vector<size_t> outputs;
};

// Reads the options "device_inputs" and "device_outputs", given the names of the model's ports.
DevicePorts ReadDevicePorts(gs_options options, const Devices& devices,
                            std::span<const std::string_view> inputs,
                            std::span<const std::string_view> outputs);

}  // namespace gs::lowering
