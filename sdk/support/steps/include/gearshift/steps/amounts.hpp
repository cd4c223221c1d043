// Numbers as people read them.
#pragma once

#include <cstdint>
#include <string>

namespace gs {

std::string Decimals(double number, int digits);

// Such as "1.5 MiB".
std::string BytesText(uint64_t bytes);

}  // namespace gs
