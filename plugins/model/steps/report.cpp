// What the steps show: JSON for programs, and tables for people.
#include "steps/report.hpp"

#include "gearshift/cpp/hybrid.hpp"
#include "gearshift/cpp/tensor.hpp"

namespace gs::model {

void SetResult(const StepCall& call, const Json& object) {
  for (const auto& [key, value] : object.items()) {
    // Paths and the names in a model need not be UTF-8.
    call.SetJson(key.c_str(), value.dump(-1, ' ', false, Json::error_handler_t::replace));
  }
}

Json RouteJson(std::span<const gs_shape> shapes, gs_route route) {
  Json sizes = Json::array();
  for (const gs_shape& shape : shapes) sizes.push_back(std::vector(begin(shape), end(shape)));
  return {{"shapes", sizes},
          {"path", PathName(route.path)},
          {"gear", route.path == GS_PATH_GEAR ? Json(route.gear) : Json()}};
}

std::string RouteText(gs_route route) {
  return route.path == GS_PATH_GEAR ? StrCat("gear ", route.gear) : PathName(route.path);
}

std::string ShapesText(std::span<const gs_shape> shapes) {
  std::string text;
  for (size_t i = 0; i < shapes.size(); ++i) {
    if (i == 0 || shapes[i] != shapes[i - 1]) text += StrCat(i > 0 ? " " : "", shapes[i]);
  }
  return text;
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

}  // namespace gs::model
