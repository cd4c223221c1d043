// Where model infer puts each request's outputs.
#pragma once

#include <string>
#include <vector>

#include "tensors/data_folder.hpp"

namespace gs::model {

// A folder in `output` for each request. Refuses one that holds a request, since the outputs there
// are the expected ones.
std::vector<std::string> ResultFolders(const std::string& output, Ports ports,
                                       const std::vector<DataFolder>& requests);

// Afterwards the folder holds no output of an earlier run.
void WriteOutputs(const std::string& folder, Ports ports, const std::vector<HostTensor>& outputs);

}  // namespace gs::model
