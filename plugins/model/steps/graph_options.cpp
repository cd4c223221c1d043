// The graph manager's options for a step.
#include "steps/graph_options.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "gearshift/cpp/tensor.hpp"
#include "tensors/open_sizes.hpp"

namespace gs::model {
namespace {

constexpr const char* kGearLists[] = {"gears", "ge.dynamicDims", "ge.dynamicBatchSize",
                                      "ge.dynamicImageSize"};

// It has no size to name, but -1 may stand for a fixed one too. Such a gear's sizes start at 1.
OptionList GearOfFixedModel(Ports inputs) {
  std::string pattern;
  std::vector<int64_t> sizes;
  for (const gs_port* port : inputs) {
    const std::vector<int> open(port->shape.rank, -1);
    pattern += fmt::format("{}:{};", port->name, fmt::join(open, ","));
    sizes.insert(sizes.end(), begin(port->shape), end(port->shape));
  }
  if (sizes.empty() || std::ranges::min(sizes) == 0) return {};
  return {{"ge.inputShape", pattern}, {"ge.dynamicDims", fmt::format("{}", fmt::join(sizes, ","))}};
}

// A gear gives an input its rank by naming its sizes, and a scalar has none.
bool CanBeGear(Ports inputs, std::span<const gs_shape> shapes) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (PortHas(*inputs[i], GS_PORT_ANY_RANK) && shapes[i].rank == 0) return false;
  }
  return true;
}

}  // namespace

OptionList GraphOptions(const StepCall& call, const OptionList& extra) {
  OptionList options = extra;
  std::ranges::move(OptionsFor(call, "hybrid.manager"), std::back_inserter(options));
  Require(!call.Flag("no_fallback") || HasGears(options) || call.Flag("gears_from_data"),
          "--no-fallback leaves nothing to run on; add a --gear");
  return options;
}

bool HasGears(const OptionList& options) {
  const OptionView view(options);
  return std::ranges::any_of(
      kGearLists, [&](const char* name) { return !FindOption(view.get(), name).empty(); });
}

OptionList GearsFor(Ports inputs, const std::vector<std::vector<gs_shape>>& requests) {
  if (std::ranges::all_of(inputs, IsStatic, &gs_port::shape)) return GearOfFixedModel(inputs);
  std::vector<std::string> gears;
  for (const std::vector<gs_shape>& shapes : requests) {
    if (!CanBeGear(inputs, shapes)) continue;
    const OpenAxes axes(inputs, shapes);
    std::string gear = axes.Text(axes.SizesOf(shapes));
    if (std::ranges::count(gears, gear) == 0) gears.push_back(std::move(gear));
  }
  return {{"gears", fmt::format("{}", fmt::join(gears, ";"))}};
}

}  // namespace gs::model
