// NumPy's .npy format.
#pragma once

#include <string>
#include <string_view>

#include "gearshift/io/host_tensor.hpp"

namespace gs {

// Reads versions 1 to 3, in either byte order and either element order.
HostTensor DecodeNpy(std::string_view file);

// What precedes a tensor's elements in a version 1 file.
std::string NpyHeader(gs_type type, const gs_shape& shape);

}  // namespace gs
