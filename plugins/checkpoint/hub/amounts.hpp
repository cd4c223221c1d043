#pragma once

#include "gearshift/cpp/error.hpp"

namespace gs::checkpoint {

inline std::string BytesText(uint64_t bytes) { return StrCat((bytes + 1023) >> 10, " KiB"); }

}  // namespace gs::checkpoint
