// Datasets as the steps show them.
#pragma once

#include <string>
#include <vector>

#include "gearshift/io/step_output.hpp"
#include "store/dataset.hpp"

namespace gs::hotspot {

Json ModelInfoJson(const ModelInfo& info);
Json DatasetsJson(const std::vector<Dataset>& datasets);

// What the dataset has, in a few words: "load by slot, 3 windows; placement 64 x 5".
std::string DescribeContents(const Dataset& dataset);

std::string DatasetsTable(const std::vector<Dataset>& datasets);

}  // namespace gs::hotspot
