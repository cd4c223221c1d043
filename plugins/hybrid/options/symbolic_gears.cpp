// Rewrites "batch=1,sequence=16" in the numeric form. "mask[1]=16" sets one axis of one input.
#include "options/symbolic_gears.hpp"

#include <algorithm>

#include "gearshift/cpp/suggest.hpp"
#include "gearshift/cpp/tensor.hpp"
#include "gearshift/ops/shapes.hpp"
#include "options/joined.hpp"
#include "options/shape_plan.hpp"
#include "options/tokens.hpp"

namespace gs::hybrid {
namespace {

struct OpenAxis {
  const char* input;
  size_t axis;
  std::string_view symbol;     // Empty if the model gives it no name.
  bool may_be_absent = false;  // The input has any rank, and each gear chooses one.
  std::string position = StrCat(input, '[', axis, ']');
};

void CheckSymbols(const SymbolicGear& gear, const std::vector<std::string>& symbols,
                  const std::vector<OpenAxis>& open_axes) {
  for (const SymbolValue& given : gear) {
    if (std::ranges::count(symbols, given.symbol) == 0 &&
        std::ranges::count(open_axes, given.symbol, &OpenAxis::position) == 0) {
      Fail(GS_INVALID_ARGUMENT, "the model has no dimension ", Quoted{given.symbol}, ", only ",
           Joined(symbols, ", "),
           DidYouMean(given.symbol, std::vector<std::string_view>(symbols.begin(), symbols.end())));
    }
    Require(std::ranges::count(gear, given.symbol, &SymbolValue::symbol) == 1, "dimension ",
            Quoted{given.symbol}, " is repeated");
  }
}

GearValues ValuesOfGear(const SymbolicGear& gear, const std::vector<OpenAxis>& open_axes) {
  GearValues values;
  for (const OpenAxis& open : open_axes) {
    auto given = std::ranges::find(gear, open.position, &SymbolValue::symbol);
    if (given == gear.end()) given = std::ranges::find(gear, open.symbol, &SymbolValue::symbol);
    if (open.may_be_absent && given == gear.end()) {
      values.push_back(kAbsentAxis);
      continue;
    }
    Require(!open.may_be_absent || values.back() != kAbsentAxis, open.position,
            " needs a size for each axis before it");
    Require(given != gear.end() || !open.symbol.empty(), "axis ", open.axis, " of input ",
            Quoted{open.input}, " is open but has no name in the model; add ", open.position,
            "=SIZE");
    Require(given != gear.end(), "axis ", open.axis, " of input ", Quoted{open.input},
            " is left open; add ", open.symbol, "=SIZE");
    values.push_back(given->value);
  }
  return values;
}

void Resolve(GraphOptions& options, const gs_signature& signature) {
  std::vector<OpenAxis> open_axes;
  std::vector<std::string> symbols;
  for (const gs_port* port : InputsOf(signature)) {
    if (IsStatic(port->shape)) continue;
    Extents extents;
    const bool any_rank = PortHas(*port, GS_PORT_ANY_RANK);
    for (const int64_t size : any_rank ? ops::UnknownShape(GS_MAX_RANK) : port->shape) {
      const size_t axis = extents.size();
      extents.push_back(size < 0 ? Extent() : Extent::Fixed(size));
      if (size >= 0) continue;
      open_axes.push_back({port->name, axis, OpenSymbol(*port, axis), any_rank && axis > 0});
      const OpenAxis& open = open_axes.back();
      const std::string name = open.symbol.empty() ? open.position : std::string(open.symbol);
      if (std::ranges::count(symbols, name) == 0) symbols.push_back(name);
    }
    options.shapes.push_back({port->name, std::move(extents)});
  }
  Require(!symbols.empty(), "the model's input shapes are all fixed, so it needs no gears");

  for (const SymbolicGear& gear : options.symbolic_gears) {
    const auto resolve = [&] {
      CheckSymbols(gear, symbols, open_axes);
      return ValuesOfGear(gear, open_axes);
    };
    options.gears.push_back(WithContext(resolve, "gear ", Quoted{StrCat(Joined(gear, ","))}));
  }
}

}  // namespace

std::string_view OpenSymbol(const gs_port& port, size_t axis) {
  return port.shape.sizes[axis] < 0 ? port.symbols[axis] : "";
}

GraphOptions ResolveSymbols(GraphOptions options, const gs_signature& signature) {
  if (options.symbolic_gears.empty()) return options;
  options.shape_option = options.gear_option;
  WithContext([&] { Resolve(options, signature); }, options.gear_option);
  return options;
}

}  // namespace gs::hybrid
