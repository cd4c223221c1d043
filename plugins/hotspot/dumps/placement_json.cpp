// The placement JSON of MindIE and vLLM-Ascend, and that of SGLang.
#include <algorithm>
#include <utility>

#include "dumps/json_file.hpp"
#include "dumps/placement_formats.hpp"

namespace gs::hotspot {
namespace {

// One rank's slots, or in SGLang's format one layer's.
struct SlotList {
  JsonValue source;
  std::vector<int32_t> experts;

  bool is_just_zero() const { return experts.size() == 1 && experts[0] == 0; }
};

SlotList ReadSlotList(const JsonValue& source) {
  SlotList list{source, {}};
  for (const JsonValue& id : source.Items()) {
    list.experts.push_back(static_cast<int32_t>(id.Integer(0, kMaxExpertId)));
  }
  source.Require(!list.experts.empty(), "the list is empty");
  return list;
}

void AppendSlots(const SlotList& list, Placement& placement) {
  if (placement.experts.empty()) placement.slots = list.experts.size();
  list.source.Require(list.experts.size() == placement.slots, "it has ", list.experts.size(),
                      " slots, but the lists before it have ", placement.slots);
  placement.experts.insert(placement.experts.end(), list.experts.begin(), list.experts.end());
  list.source.Require(placement.experts.size() <= GS_MAX_LOAD_CELLS,
                      "a placement may have at most ", GS_MAX_LOAD_CELLS, " slots in all layers");
}

// The items of a list that states its length and numbers its items.
std::vector<JsonValue> CountedItems(const JsonValue& owner, std::string_view list_key,
                                    std::string_view count_key, std::string_view id_key,
                                    std::vector<std::string>& warnings) {
  const JsonValue list = owner.Member(list_key);
  std::vector<JsonValue> items = list.Items();
  list.Require(!items.empty(), "the list is empty");
  const JsonValue count = owner.Member(count_key);
  const int64_t stated = count.Integer(0, INT32_MAX);
  count.Require(stated == std::ssize(items), "it is ", stated, ", but ", list_key, " has ",
                items.size(), " items");
  for (int64_t position = 0; const JsonValue& item : items) {
    const std::optional<JsonValue> id = item.Find(id_key);
    if (id && id->Integer(0, INT32_MAX) != position && warnings.empty()) {
      warnings.push_back(StrCat(id->Place(), ": it is ", id->Integer(0, INT32_MAX), " at position ",
                                position, "; going by list positions, as the servers do"));
    }
    ++position;
  }
  return items;
}

// Shared-expert ranks come first and are written as [0]. If every rank has one slot, the last of
// them may be the real expert 0.
size_t CountSharedRanks(const std::vector<SlotList>& ranks) {
  const auto routed = std::ranges::find_if_not(ranks, &SlotList::is_just_zero);
  const auto leading = static_cast<size_t>(routed - ranks.begin());
  const bool has_one_slot = ranks.back().experts.size() == 1;
  const bool zero_follows = std::ranges::any_of(routed, ranks.end(), &SlotList::is_just_zero);
  return leading > 0 && has_one_slot && !zero_follows ? leading - 1 : leading;
}

void ReadMindiePlacement(const JsonValue& root, PlacementFile& file) {
  std::vector<std::vector<SlotList>> layers;
  Placement& placement = file.placement;
  placement.shared_ranks = SIZE_MAX;
  for (const JsonValue& layer :
       CountedItems(root, "layer_list", "moe_layer_count", "layer_id", file.warnings)) {
    std::vector<SlotList>& ranks = layers.emplace_back();
    for (const JsonValue& device :
         CountedItems(layer, "device_list", "device_count", "device_id", file.warnings)) {
      ranks.push_back(ReadSlotList(device.Member("device_expert")));
    }
    layer.Require(ranks.size() == layers[0].size(), "it has ", ranks.size(),
                  " devices, but the first layer has ", layers[0].size());
    placement.shared_ranks = std::min(placement.shared_ranks, CountSharedRanks(ranks));
  }
  placement.layers = layers.size();
  placement.ranks = layers[0].size() - placement.shared_ranks;
  for (const std::vector<SlotList>& ranks : layers) {
    for (const SlotList& rank : std::span(ranks).last(placement.ranks))
      AppendSlots(rank, placement);
  }
}

void ReadSglangPlacement(const JsonValue& map, PlacementFile& file) {
  const std::vector<JsonValue> rows = map.Items();
  map.Require(!rows.empty(), "the list is empty");
  file.format = PlacementFile::Format::kSglang;
  file.placement.layers = rows.size();
  file.placement.ranks = 1;
  for (const JsonValue& row : rows) AppendSlots(ReadSlotList(row), file.placement);
}

}  // namespace

PlacementFile ReadJsonPlacement(const std::string& path) {
  const JsonFile json(path);
  PlacementFile file;
  file.path = path;
  if (const std::optional<JsonValue> map = json.root().Find(kSglangMapKey)) {
    ReadSglangPlacement(*map, file);
  } else {
    ReadMindiePlacement(json.root(), file);
  }
  return file;
}

}  // namespace gs::hotspot
