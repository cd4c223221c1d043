// Rewrites "batch=1,sequence=16" in the numeric form.
#include "options/symbolic_gears.hpp"

#include <algorithm>

#include "gearshift/cpp/suggest.hpp"
#include "gearshift/cpp/tensor.hpp"
#include "options/joined.hpp"
#include "options/shape_plan.hpp"
#include "options/tokens.hpp"

namespace gs::hybrid {
namespace {

struct OpenAxis {
  const char* input;
  size_t axis;
  std::string_view symbol;
};

void CheckSymbols(const SymbolicGear& gear, const std::vector<std::string_view>& symbols) {
  for (const SymbolValue& given : gear) {
    if (std::ranges::count(symbols, given.symbol) == 0) {
      Fail(GS_INVALID_ARGUMENT, "the model has no dimension ", Quoted{given.symbol}, ", only ",
           Joined(symbols, ", "), DidYouMean(given.symbol, symbols));
    }
    Require(std::ranges::count(gear, given.symbol, &SymbolValue::symbol) == 1, "dimension ",
            Quoted{given.symbol}, " is repeated");
  }
}

GearValues ValuesOfGear(const SymbolicGear& gear, const std::vector<OpenAxis>& open_axes) {
  GearValues values;
  for (const OpenAxis& open : open_axes) {
    const auto given = std::ranges::find(gear, open.symbol, &SymbolValue::symbol);
    Require(given != gear.end(), "axis ", open.axis, " of input ", Quoted{open.input},
            " is left open; add ", open.symbol, "=SIZE");
    values.push_back(given->value);
  }
  return values;
}

void Resolve(GraphOptions& options, const gs_signature& signature) {
  std::vector<OpenAxis> open_axes;
  std::vector<std::string_view> symbols;
  for (const gs_port* port : InputsOf(signature)) {
    if (IsStatic(port->shape)) continue;
    Extents extents;
    for (const int64_t size : port->shape) {
      const size_t axis = extents.size();
      extents.push_back(size < 0 ? Extent() : Extent::Fixed(size));
      if (size >= 0) continue;
      const std::string_view symbol = OpenSymbol(*port, axis);
      Require(!symbol.empty(), "axis ", axis, " of input ", Quoted{port->name},
              " is open but has no name in the model; give the gears by position instead, with ",
              kInputShapeOption, " and ", kDynamicDimsOption);
      open_axes.push_back({port->name, axis, symbol});
      if (std::ranges::count(symbols, symbol) == 0) symbols.push_back(symbol);
    }
    options.shapes.push_back({port->name, std::move(extents)});
  }
  Require(!symbols.empty(), "the model's input shapes are all fixed, so it needs no gears");

  for (const SymbolicGear& gear : options.symbolic_gears) {
    const auto resolve = [&] {
      CheckSymbols(gear, symbols);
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
