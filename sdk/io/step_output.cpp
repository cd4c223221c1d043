#include "gearshift/io/step_output.hpp"

namespace gs {

void SetResult(const StepCall& call, const Json& object) {
  for (const auto& [key, value] : object.items()) {
    // Paths and the names in a model need not be UTF-8.
    call.SetJson(key.c_str(), value.dump(-1, ' ', false, Json::error_handler_t::replace));
  }
}

Table::Table(std::vector<std::string> headings) {
  for (std::string& heading : headings) {
    align_right_.push_back(heading.starts_with('>'));
    if (align_right_.back()) heading.erase(0, 1);
  }
  AddRow(std::move(headings));
}

std::string Table::Text() const {
  std::vector<size_t> widths(align_right_.size());
  for (const auto& row : rows_) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const auto& row : rows_) {
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - row[i].size(), ' ');
      text += (align_right_[i] ? padding + row[i] : row[i] + padding) + "  ";
    }
    text.erase(text.find_last_not_of(' ') + 1) += '\n';
  }
  return text;
}

}  // namespace gs
