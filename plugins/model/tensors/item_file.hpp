// ONNX's .pb files of sequences and optionals, to and from the packed items of a port.
#pragma once

#include <string>

#include "gearshift/io/host_tensor.hpp"
#include "gearshift/model.h"

namespace gs::model {

// The port tells which of the two the file is. An error names the file.
HostTensor ReadItemFile(const std::string& path, const gs_port& port);

void WriteItemFile(const std::string& path, const gs_port& port, const gs_tensor& packed);

}  // namespace gs::model
