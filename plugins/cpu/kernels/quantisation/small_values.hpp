// The value of each byte, as an element of a small type.
#pragma once

#include <array>

#include "gearshift/cpp/small_types.hpp"

namespace gs::cpu {

using ByteValues = std::array<float, 256>;

inline const ByteValues& ValuesOfSmallType(gs_type type) {
  static const auto kTables = [] {
    std::array<ByteValues, GS_INT2 - GS_FLOAT8E4M3FN + 1> tables{};
    for (gs_type each = GS_FLOAT8E4M3FN; each <= GS_INT2; ++each) {
      for (int code = 0; code <= UINT8_MAX; ++code) {
        tables[each - GS_FLOAT8E4M3FN][code] = FromSmallType(each, static_cast<uint8_t>(code));
      }
    }
    return tables;
  }();
  return kTables[type - GS_FLOAT8E4M3FN];
}

}  // namespace gs::cpu
