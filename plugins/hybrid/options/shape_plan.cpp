// Checks shapes and gears against a model's inputs.
#include "options/shape_plan.hpp"

#include <algorithm>
#include <map>

#include "gearshift/cpp/suggest.hpp"
#include "gearshift/cpp/tensor.hpp"
#include "options/joined.hpp"
#include "options/symbolic_gears.hpp"
#include "options/tokens.hpp"

namespace gs::hybrid {
namespace {

bool Agrees(const Extents& extents, const gs_shape& model) {
  return std::equal(
      extents.begin(), extents.end(), begin(model), end(model),
      [](const Extent& extent, int64_t size) { return size < 0 || extent.Contains(size); });
}

// For each entry, the index of the input that it describes.
std::vector<size_t> MatchInputs(const std::vector<ShapeEntry>& entries,
                                const gs_signature& signature) {
  const std::vector<std::string_view> names = InputNames(signature);
  std::vector<size_t> inputs;
  for (const ShapeEntry& entry : entries) {
    size_t input = inputs.size();
    if (entry.name.empty()) {
      Require(entries.size() == names.size(), "entries with no names must cover all ", names.size(),
              " inputs (", Joined(names, ", "), "), but there are ", entries.size());
    } else {
      input = static_cast<size_t>(std::ranges::find(names, entry.name) - names.begin());
      if (input == names.size()) {
        Fail(GS_INVALID_ARGUMENT, "the model has no input ", Quoted{entry.name}, ", only ",
             Joined(names, ", "), DidYouMean(entry.name, names));
      }
      Require(std::ranges::count(inputs, input) == 0, "input ", Quoted{entry.name}, " is repeated");
    }
    const gs_shape& model = signature.inputs[input]->shape;
    Require(PortHas(*signature.inputs[input], GS_PORT_ANY_RANK) || Agrees(entry.extents, model),
            Quoted{StrCat(entry)}, " contradicts the ",
            entry.extents.size() == model.rank ? "sizes" : "rank", " of input ",
            Quoted{names[input]}, ", which is ", model, " in the model");
    inputs.push_back(input);
  }
  return inputs;
}

std::vector<std::optional<Extents>> PlanLimits(const GraphOptions& options,
                                               const gs_signature& signature) {
  const std::vector<size_t> inputs = MatchInputs(options.shapes, signature);
  std::vector<std::optional<Extents>> limits(signature.input_count);
  for (size_t entry = 0; entry < inputs.size(); ++entry) {
    limits[inputs[entry]] = options.shapes[entry].extents;
  }
  return limits;
}

void RequireUnlistedInputsStatic(const std::vector<size_t>& listed, const gs_signature& signature) {
  for (size_t input = 0; input < signature.input_count; ++input) {
    const gs_port& port = *signature.inputs[input];
    Require(IsStatic(port.shape) || std::ranges::count(listed, input) > 0, "input ",
            Quoted{port.name}, " is ", port.shape,
            " in the model, so with gears it must be listed");
  }
}

// Fills the -1s in the order in which the entries are written.
std::vector<gs_shape> ShapesOfGear(const GearValues& values, const std::vector<ShapeEntry>& entries,
                                   const std::vector<size_t>& inputs,
                                   const gs_signature& signature) {
  std::vector<gs_shape> shapes;
  for (const gs_port* port : InputsOf(signature)) shapes.push_back(port->shape);
  auto next_value = values.begin();
  for (size_t entry = 0; entry < entries.size(); ++entry) {
    const gs_port& port = *signature.inputs[inputs[entry]];
    gs_shape& shape = shapes[inputs[entry]] = {};
    for (const Extent& extent : entries[entry].extents) {
      const int64_t size = extent.is_variable() ? *next_value++ : extent.low;
      if (size == kAbsentAxis) continue;
      const int64_t wanted = PortHas(port, GS_PORT_ANY_RANK) ? size : port.shape.sizes[shape.rank];
      Require(wanted < 0 || wanted == size, "size ", size, " contradicts input ", Quoted{port.name},
              ", which is ", port.shape, " in the model");
      Append(shape, size);
    }
    WithContext([&] { ByteSize(port.type, shape); }, "input ", Quoted{port.name});
  }
  return shapes;
}

// Exporters reuse names carelessly, so this is no error.
void WarnOfSplitSymbols(const std::vector<gs_shape>& gear, size_t index,
                        const gs_signature& signature, const Warn& warn) {
  std::map<std::string_view, int64_t> sizes;
  for (size_t input = 0; input < gear.size(); ++input) {
    for (size_t axis = 0; axis < gear[input].rank; ++axis) {
      const std::string_view symbol = OpenSymbol(*signature.inputs[input], axis);
      const int64_t size = gear[input].sizes[axis];
      const int64_t first = sizes.try_emplace(symbol, size).first->second;
      if (symbol.empty() || size == first) continue;
      warn(StrCat("gear ", index, " gives dimension ", Quoted{symbol}, " two sizes, ", first,
                  " and ", size));
    }
  }
}

std::vector<std::vector<gs_shape>> PlanGears(const GraphOptions& options,
                                             const gs_signature& signature, const Warn& warn) {
  const std::vector<size_t> inputs = WithContext(
      [&] {
        std::vector<size_t> listed = MatchInputs(options.shapes, signature);
        RequireUnlistedInputsStatic(listed, signature);
        return listed;
      },
      options.shape_option);

  std::vector<std::vector<gs_shape>> gears;
  for (const GearValues& values : options.gears) {
    const auto add = [&] {
      std::vector<gs_shape> gear = ShapesOfGear(values, options.shapes, inputs, signature);
      const auto twin = std::ranges::find(gears, gear);
      Require(twin == gears.end(), "it is a duplicate of gear ", twin - gears.begin());
      WarnOfSplitSymbols(gear, gears.size(), signature, warn);
      gears.push_back(std::move(gear));
    };
    const size_t index = gears.size();
    const std::string token = options.symbolic_gears.empty()
                                  ? StrCat(Joined(values, ","))
                                  : StrCat(Joined(options.symbolic_gears[index], ","));
    WithContext(add, options.gear_option, ": gear ", index, ' ', Quoted{token});
  }
  return gears;
}

}  // namespace

std::vector<std::string_view> InputNames(const gs_signature& signature) {
  std::vector<std::string_view> names;
  for (const gs_port* port : InputsOf(signature)) names.emplace_back(port->name);
  return names;
}

ShapePlan PlanShapes(const GraphOptions& options, const gs_signature& signature, const Warn& warn) {
  if (!options.gear_option.empty()) {
    return {.gears = PlanGears(ResolveSymbols(options, signature), signature, warn),
            .has_dynamic = options.fallback};
  }
  if (options.shapes.empty()) return {};
  return {
      .limits = WithContext([&] { return PlanLimits(options, signature); }, options.shape_option),
      .limit_option = options.shape_option};
}

}  // namespace gs::hybrid
