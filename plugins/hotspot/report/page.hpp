// The files of page/ as one document, which the build cuts where the data goes.
#pragma once

#include <string_view>

namespace gs::hotspot {

extern const std::string_view kPageBeforeData;
extern const std::string_view kPageAfterData;

}  // namespace gs::hotspot
