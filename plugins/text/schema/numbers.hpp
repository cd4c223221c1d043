// The JSON numbers between two bounds.
#pragma once

#include <limits>

#include "schema/grammar.hpp"

namespace gs::text {

// A long double holds every int64 and every double.
struct NumberRange {
  static constexpr long double kNone = std::numeric_limits<long double>::infinity();

  bool is_bounded() const {
    return least != -kNone || above != -kNone || most != kNone || below != kNone;
  }

  long double least = -kNone;
  long double above = -kNone;
  long double most = kNone;
  long double below = kNone;
};

// They are written with no exponent: integers of up to 18 digits, and others of up to 15.
void AddNumbers(Grammar& grammar, Grammar::Node from, Grammar::Node to, const NumberRange& range,
                bool only_integers);

}  // namespace gs::text
