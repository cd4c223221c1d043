// Inputs for timing a model when there is no real request at hand.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "gearshift/io/host_tensor.hpp"
#include "tensors/ports.hpp"

namespace gs::model {

// Floats are random in [-1, 1]. Integers and booleans are 1: an index into any table of two rows
// or more, and a mask that spares no work.
std::vector<HostTensor> MakeInputs(Ports inputs, std::span<const gs_shape> shapes, uint64_t seed);

}  // namespace gs::model
