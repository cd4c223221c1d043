// Amounts of memory as people type and read them.
#pragma once

#include <cstdint>
#include <string>

#include "gearshift/cpp/step.hpp"

namespace gs::model {

// Of an option such as "4096", "64M", "1.5 GiB" or "500MB". KB, MB, GB and TB are powers of 1000;
// the other units are powers of 1024.
uint64_t BytesOption(const StepCall& call, const char* option);

// Such as "1.5 MiB".
std::string BytesText(uint64_t bytes);

}  // namespace gs::model
