// Amounts of memory as people type them.
#pragma once

#include <cctype>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace gs {

inline constexpr const char* kByteAmountForm =
    "an amount of memory above zero, such as 65536, 512MiB or 2GB";

// Reads "4096", "64M", "1.5 GiB" or "500MB". KB, MB, GB and TB are powers of 1000; the other units
// are powers of 1024.
inline std::optional<uint64_t> BytesFromText(std::string_view text) {
  uint64_t whole = 0;  // A double would round the largest.
  if (std::from_chars(text.begin(), text.end(), whole).ptr == text.end() && whole > 0) return whole;

  double bytes = 0;
  std::string unit(std::from_chars(text.begin(), text.end(), bytes).ptr, text.end());
  std::erase(unit, ' ');
  for (char& letter : unit) letter = static_cast<char>(std::toupper(static_cast<uint8_t>(letter)));
  if (!unit.empty() && unit != "B") {
    const size_t letter = std::string_view("KMGT").find(unit[0]);
    const std::string rest = unit.substr(1);
    if (letter == std::string_view::npos || !(rest.empty() || rest == "B" || rest == "IB")) {
      return std::nullopt;
    }
    bytes *= std::pow(rest == "B" ? 1000 : 1024, letter + 1);
  }
  if (bytes >= 1 && bytes < 0x1p63) return static_cast<uint64_t>(bytes);
  return std::nullopt;
}

}  // namespace gs
