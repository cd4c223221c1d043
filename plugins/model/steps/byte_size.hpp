// Amounts of memory as people type them.
#pragma once

#include <cstdint>
#include <string>

#include "gearshift/cpp/step.hpp"

namespace gs::model {

// Of an option such as "64M" or "1.5 GiB".
uint64_t BytesOption(const StepCall& call, const char* option);

}  // namespace gs::model
