// The sizes that a model leaves open, and what people call them.
#include "tensors/open_sizes.hpp"

#include <algorithm>
#include <charconv>

#include "gearshift/cpp/error.hpp"
#include "gearshift/cpp/suggest.hpp"
#include "gearshift/io/csv_cells.hpp"

namespace gs::model {
namespace {

// Exporters also name sizes with formulas, such as "Max(a, b)", which would read as two.
bool IsSpellable(std::string_view symbol) {
  return !symbol.empty() && TrimCell(symbol) == symbol &&
         symbol.find_first_of(",;=\"'#\t\r\n") == std::string_view::npos;
}

}  // namespace

NamedSizes ParseNamedSizes(std::string_view text) {
  NamedSizes sizes;
  while (!TrimCell(text).empty()) {
    const std::string_view item = text.substr(0, text.find(','));
    text.remove_prefix(std::min(item.size() + 1, text.size()));
    const size_t equals = item.rfind('=');
    Require(equals != std::string_view::npos, "'", item, "' should be NAME=SIZE");
    const std::string_view name = TrimCell(item.substr(0, equals));
    const std::string_view digits = TrimCell(item.substr(equals + 1));
    int64_t size = -1;
    const char* end = std::from_chars(digits.data(), digits.data() + digits.size(), size).ptr;
    Require(size >= 0 && end == digits.data() + digits.size(), "'", digits, "' is not a size");
    Require(sizes.emplace(name, size).second, "'", name, "' is given twice");
  }
  return sizes;
}

OpenAxes::OpenAxes(Ports inputs, std::span<const gs_shape> request) : inputs_(inputs) {
  for (size_t input = 0; input < inputs.size(); ++input) {
    const gs_port& port = *inputs[input];
    RequireSupport(!request.empty() || !PortHas(port, GS_PORT_ANY_RANK | kPortHoldsItems),
                   "input '", port.name, "' has no declared shape, so its sizes have no names");
    const bool any_rank = PortHas(port, GS_PORT_ANY_RANK);
    for (size_t axis = 0; axis < (any_rank ? request[input] : port.shape).rank; ++axis) {
      if (!any_rank && port.shape.sizes[axis] >= 0) continue;
      axes_.push_back({input, axis, port.symbols[axis], StrCat(port.name, '[', axis, ']')});
    }
  }
}

std::vector<std::string> OpenAxes::Names() const {
  std::vector<std::string> names;
  for (const Axis& open : axes_) {
    if (!open.symbol.empty()) names.push_back(open.symbol);
    names.push_back(open.position);
  }
  return names;
}

OpenSizes OpenAxes::Resolve(const NamedSizes& given) const {
  const std::vector<std::string> names = Names();
  for (const auto& [name, size] : given) {
    if (std::ranges::count(names, name) > 0) continue;
    Fail(GS_INVALID_ARGUMENT, "no input has an open size called '", name, "'",
         DidYouMean(name, std::vector<std::string_view>(names.begin(), names.end())));
  }
  OpenSizes sizes;
  for (const Axis& open : axes_) {
    auto found = given.find(open.position);
    if (found == given.end()) found = given.find(open.symbol);
    if (found == given.end()) {
      const gs_port& port = *inputs_[open.input];
      Fail(GS_INVALID_ARGUMENT, "input '", port.name, "' is ", DeclaredShape(port), ", and '",
           IsSpellable(open.symbol) ? open.symbol : open.position, "' has no size");
    }
    sizes.push_back(found->second);
  }
  return sizes;
}

std::vector<OpenAxes::Column> OpenAxes::Columns(std::span<const OpenSizes> requests,
                                                std::span<const std::string_view> taken) const {
  std::vector<Column> columns;
  for (size_t index = 0; index < axes_.size(); ++index) {
    const Axis& open = axes_[index];
    const size_t first = std::ranges::find(axes_, open.symbol, &Axis::symbol) - axes_.begin();
    const auto differs = [&](const OpenSizes& sizes) { return sizes[index] != sizes[first]; };
    if (!IsSpellable(open.symbol) || std::ranges::count(taken, open.symbol) > 0 ||
        std::ranges::any_of(requests, differs)) {
      columns.push_back({open.position, index});
    } else if (index == first) {
      columns.push_back({open.symbol, index});
    }
  }
  return columns;
}

std::string OpenAxes::Text(const OpenSizes& sizes) const {
  std::string text;
  for (const auto& [name, index] : Columns({&sizes, 1})) {
    text += StrCat(text.empty() ? "" : ",", name, '=', sizes[index]);
  }
  return text;
}

OpenSizes OpenAxes::SizesOf(std::span<const gs_shape> shapes) const {
  OpenSizes sizes;
  for (const Axis& open : axes_) sizes.push_back(shapes[open.input].sizes[open.axis]);
  return sizes;
}

std::vector<gs_shape> OpenAxes::ShapesOf(const OpenSizes& sizes) const {
  std::vector<gs_shape> shapes;
  for (const gs_port* port : inputs_) shapes.push_back(port->shape);
  for (size_t index = 0; index < axes_.size(); ++index) {
    shapes[axes_[index].input].sizes[axes_[index].axis] = sizes[index];
  }
  return shapes;
}

}  // namespace gs::model
