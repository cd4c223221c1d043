// A tensor's elements, from JSON.
#pragma once

#include <simdjson.h>

#include "gearshift/io/host_tensor.hpp"

namespace gs::serve {

// Fills a tensor that has its type and shape. The lists are flat, or nested as its first axes are.
void ReadElements(simdjson::dom::element data, HostTensor& tensor);

}  // namespace gs::serve
