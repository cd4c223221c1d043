// What a report holds: a chapter for each dataset of its input.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "report/comparison.hpp"

namespace gs::hotspot {

struct Chapter {
  Dataset dataset;
  std::optional<Comparison> comparison;
  std::string advice;  // Why there is no comparison.
};

// The page opens on the first: one that fits the choice, with a comparison if any has one. Options
// that fit no chosen dataset are refused; where they only miss some, those say so.
std::vector<Chapter> GatherChapters(const Host& host, const Input& input, const Choice& choice,
                                    const ComparisonOptions& options);

}  // namespace gs::hotspot
