#include "steps/live_table.hpp"

#include "gearshift/io/step_output.hpp"

namespace gs::model {

void LiveTable::Reserve(const Row& cells) {
  for (size_t column = 0; column < cells.size(); ++column) {
    if (cells[column].size() > widest_[column].size()) widest_[column] = cells[column];
  }
}

void LiveTable::Show(const Row& cells) {
  Table table(headings_);
  table.AddRow(cells);
  table.AddRow(widest_);  // It only sets the widths.
  const std::string text = table.Text();
  const size_t row = text.find('\n') + 1;
  const size_t start = std::exchange(has_begun_, true) ? row : 0;
  call_.Stream(text.substr(start, text.find('\n', row) + 1 - start));
}

}  // namespace gs::model
