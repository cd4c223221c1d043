// The marks with which editors on Windows open a text.
#pragma once

#include <string_view>

namespace gs {

inline constexpr std::string_view kUtf8Mark = "\xEF\xBB\xBF";
inline constexpr std::string_view kUtf16BigEndianMark = "\xFE\xFF";

constexpr bool HasUtf16Mark(std::string_view bytes) {
  return bytes.starts_with("\xFF\xFE") || bytes.starts_with(kUtf16BigEndianMark);
}

constexpr std::string_view WithoutUtf8Mark(std::string_view text) {
  return text.substr(text.starts_with(kUtf8Mark) ? kUtf8Mark.size() : 0);
}

}  // namespace gs
