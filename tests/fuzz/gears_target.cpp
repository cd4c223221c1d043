// A graph's options, one NAME=VALUE a line, planned for models with several kinds of inputs.
#include <sstream>

#include "fuzz/harness.hpp"
#include "gearshift/cpp/tensor.hpp"
#include "options/shape_plan.hpp"

namespace gs::fuzz {
namespace {

gs_port PortOf(const char* name, const gs_shape& shape, const char* first, const char* second) {
  gs_port port{.struct_size = sizeof(port), .name = name, .type = GS_FLOAT32, .shape = shape};
  std::ranges::fill(port.symbols, "");
  port.symbols[0] = first;
  port.symbols[1] = second;
  return port;
}

void PlanGears(std::string_view input) {
  OptionList list;
  std::istringstream lines{std::string(input)};
  for (std::string name, value; std::getline(std::getline(lines, name, '='), value);) {
    list.emplace_back(name, value);
  }
  // A host would add the manifest's defaults.
  list.insert(list.end(), {{"auto_gear_count", "1"}, {"auto_gear_bytes", "1"}});
  const auto ignore = [](const std::string&) {};
  const hybrid::GraphOptions options = hybrid::ParseGraphOptions(OptionView(list).get());

  const gs_port ids = PortOf("ids", MakeShape({-1, -1}), "batch", "sequence");
  const gs_port mask = PortOf("mask", MakeShape({-1, -1}), "batch", "");
  const gs_port image = PortOf("image", MakeShape({-1, 3, -1, -1}), "batch", "");
  const gs_port scale = PortOf("scale", {}, "", "");
  const std::vector<const gs_port*> models[] = {{&ids}, {&ids, &mask}, {&image, &scale}, {}};
  for (const std::vector<const gs_port*>& inputs : models) {
    const gs_signature signature{sizeof(signature), "model", inputs.data(), inputs.size()};
    Attempt([&] {
      for (const auto& gear : hybrid::PlanShapes(options, signature, ignore).gears) {
        if (gear.size() != inputs.size() || !std::ranges::all_of(gear, IsStatic)) {
          Report("a gear leaves a size open");
        }
      }
    });
  }
}

const Target kGearsTarget(PlanGears);

}  // namespace
}  // namespace gs::fuzz
