#include "steps/report.hpp"

#include "gearshift/cpp/hybrid.hpp"
#include "gearshift/cpp/tensor.hpp"

namespace gs::model {

Json RouteJson(std::span<const gs_shape> shapes, gs_route route) {
  Json sizes = Json::array();
  for (const gs_shape& shape : shapes) sizes.push_back(std::vector(begin(shape), end(shape)));
  return {{"shapes", sizes},
          {"path", PathName(route.path)},
          {"gear", route.path == GS_PATH_GEAR ? Json(route.gear) : Json()}};
}

std::string RouteText(const Json& run) {
  const std::string path = run.at("path");
  return run.at("gear").is_null() ? path : StrCat(path, ' ', run.at("gear").dump());
}

std::string ShapesText(const Json& shapes) {
  std::string text;
  for (size_t i = 0; i < shapes.size(); ++i) {
    if (i > 0 && shapes[i] == shapes[i - 1]) continue;
    text += i > 0 ? " " : "";
    text +=
        shapes[i].is_null() ? "[...]" : StrCat(MakeShape(shapes[i].get<std::vector<int64_t>>()));
  }
  return text;
}

}  // namespace gs::model
