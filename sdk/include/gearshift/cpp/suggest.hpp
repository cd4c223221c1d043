// The name that a user probably meant, for messages about an unknown one.
#pragma once

#include <algorithm>
#include <cctype>
#include <numeric>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "gearshift/cpp/error.hpp"

namespace gs {

// The fewest characters to insert, delete or change. Case makes no difference.
inline size_t SpellingDistance(std::string_view from, std::string_view to) {
  const auto fold = [](char c) { return std::tolower(static_cast<unsigned char>(c)); };
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : from) {
    size_t diagonal = row[0]++;
    for (size_t i = 0; i < to.size(); ++i) {
      const size_t changed = diagonal + (fold(c) == fold(to[i]) ? 0 : 1);
      diagonal = std::exchange(row[i + 1], std::min({changed, row[i] + 1, row[i + 1] + 1}));
    }
  }
  return row.back();
}

// "; did you mean 'NAME'?" if name is a slip for a valid one or the start of it, and otherwise "".
inline std::string DidYouMean(std::string_view name, std::span<const std::string_view> valid) {
  constexpr size_t kLongestName = 256;
  if (name.empty() || name.size() > kLongestName) return "";
  const size_t tolerance = (name.size() + 2) / 3;
  size_t least = tolerance + 1;
  std::string_view nearest;
  for (const std::string_view other : valid) {
    const size_t distance = other.starts_with(name)
                                ? std::min(tolerance, other.size() - name.size())
                                : SpellingDistance(name, other.substr(0, kLongestName));
    if (distance >= least) continue;
    least = distance;
    nearest = other;
  }
  return nearest.empty() ? "" : StrCat("; did you mean '", nearest, "'?");
}

}  // namespace gs
