// Shapes that come from the elements of an input.
#pragma once

#include "gearshift/ops/checks.hpp"
#include "gearshift/ops/lists.hpp"
#include "gearshift/ops/symbol.hpp"

namespace gs::ops {

// The length of a list that decides the output's rank. UNSUPPORTED if only a run can tell.
inline size_t RankDecidingLength(const IntList& list) {
  RequireSupport(list.length() >= 0,
                 "the output's rank depends on a list whose length only a run can tell");
  return static_cast<size_t>(list.length());
}

// A value input that holds sizes, of which some may be symbols.
inline gs_shape ShapeFromInput(Node node, size_t input) {
  const IntList list = IntList::OfInput(node, input);
  if (!list.known()) return UnknownShape(RankDecidingLength(list));
  for (const int64_t size : list.values()) {
    Require(size >= 0 || IsSymbol(size), "input ", input, " holds the negative size ", size);
  }
  return MakeShape(list.values());
}

}  // namespace gs::ops
