#include "gearshift/io/step_output.hpp"

#include "gearshift/io/columns.hpp"

namespace gs {

std::string JsonText(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

void SetResult(const StepCall& call, const Json& object) {
  for (const auto& [key, value] : object.items()) call.SetJson(key.c_str(), JsonText(value));
}

Table::Table(std::vector<std::string> headings) {
  for (std::string& heading : headings) {
    align_right_.push_back(heading.starts_with('>'));
    if (align_right_.back()) heading.erase(0, 1);
  }
  AddRow(std::move(headings));
}

std::string Table::Text() const { return AlignColumns(rows_, align_right_); }

}  // namespace gs
