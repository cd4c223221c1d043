// The data that the page's scripts read.
#pragma once

#include <span>
#include <string>

#include "report/chapters.hpp"

namespace gs::hotspot {

// JSON that is safe inside a script element. Throws if a heat map is too large to draw.
std::string PageData(const Host& host, const Input& input, std::span<const Chapter> chapters);

}  // namespace gs::hotspot
