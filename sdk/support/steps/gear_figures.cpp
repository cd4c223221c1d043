#include "gearshift/steps/gear_figures.hpp"

#include <algorithm>
#include <map>
#include <numeric>

namespace gs {
namespace {

// Names the sizes that the model leaves open, each once.
std::string GearText(const gs_signature& signature, std::span<const gs_shape> shapes) {
  std::vector<std::string> sizes;
  for (size_t input = 0; input < shapes.size(); ++input) {
    const gs_port& port = *signature.inputs[input];
    for (size_t axis = 0; axis < shapes[input].rank; ++axis) {
      if (axis < port.shape.rank && port.shape.sizes[axis] >= 0) continue;
      const bool is_named = axis < port.shape.rank && *port.symbols[axis] != '\0';
      std::string size = StrCat(is_named ? port.symbols[axis] : StrCat(port.name, '[', axis, ']'),
                                '=', shapes[input].sizes[axis]);
      if (std::ranges::count(sizes, size) == 0) sizes.push_back(std::move(size));
    }
  }
  std::string text;
  for (const std::string& size : sizes) text += StrCat(text.empty() ? "" : ", ", size);
  return text.empty() ? "the model's own" : text;
}

}  // namespace

Json GearFigures(const GraphManager& manager, gs_graph_id id) {
  const GraphStatistics counts = manager.Statistics(id);
  const gs_signature& signature = manager.Signature(id);
  std::multimap<uint64_t, std::string, std::greater<>> by_hits;
  for (size_t gear = 0; gear < counts.gear_hits.size(); ++gear) {
    by_hits.emplace(counts.gear_hits[gear], GearText(signature, manager.GearShapes(id, gear)));
  }
  uint64_t bytes = 0;
  for (const GraphStatistics::AddedGear& gear : counts.added_gears) {
    by_hits.emplace(gear.hits, GearText(signature, gear.shapes));
    bytes += gear.bytes;
  }
  Json list = Json::array();
  for (const auto& [hits, shape] : by_hits) list.push_back({{"shape", shape}, {"hits", hits}});
  return {{"hits",
           std::reduce(counts.gear_hits.begin(), counts.gear_hits.end(), counts.added_gear_runs)},
          {"misses", counts.dynamic_runs},
          {"built", counts.gears_built},
          {"dropped", counts.gears_dropped},
          {"building", counts.is_shifting ? 1 : 0},
          {"bytes", bytes},
          {"list", list}};
}

}  // namespace gs
