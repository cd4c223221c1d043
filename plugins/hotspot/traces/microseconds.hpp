// Reads a trace's decimal times exactly: a date in microseconds overfills a double.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace gs::hotspot {

// "28.19" gives 28190. It takes a minus sign and an exponent, and rounds to the nearest nanosecond.
// Nothing if the text is no number, or lies beyond kMaxTraceNs.
std::optional<int64_t> MicrosecondsToNs(std::string_view text);

}  // namespace gs::hotspot
