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

}  // namespace gs::model
