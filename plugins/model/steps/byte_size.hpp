// Amounts of memory as people type and read them.
#pragma once

#include <cstdint>
#include <string>

#include "gearshift/cpp/step.hpp"

namespace gs::model {

// Of an option such as "64M" or "1.5 GiB".
uint64_t BytesOption(const StepCall& call, const char* option);

// Such as "1.5 MiB".
std::string BytesText(uint64_t bytes);

}  // namespace gs::model
