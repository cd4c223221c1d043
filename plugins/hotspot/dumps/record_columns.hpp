// The columns of a CSV that has a row for each count, or for each choice of a token.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "dumps/csv_reader.hpp"

namespace gs::hotspot {

struct RecordColumns {
  CsvRow header;
  size_t layer = 0;
  size_t expert = 0;
  bool is_by_slot = false;  // Then `expert` is the column of slots.
  std::optional<size_t> count;
  std::vector<size_t> times;   // Together they name a window.
  std::vector<size_t> tokens;  // Together they name a token.
  bool suggests_choices = false;

  // Among a file's first rows. `field` is the heading of the counts, if the user has named it.
  static std::optional<RecordColumns> Find(const std::vector<CsvRow>& rows,
                                           const std::string& field);
};

}  // namespace gs::hotspot
