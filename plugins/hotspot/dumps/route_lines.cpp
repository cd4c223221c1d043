// JSON Lines, each with a layer and the experts that one or more tokens chose there.
#include <algorithm>
#include <span>

#include "dumps/json_file.hpp"
#include "dumps/readers.hpp"
#include "dumps/sparse_load.hpp"
#include "dumps/text.hpp"
#include "gearshift/io/csv_cells.hpp"

namespace gs::hotspot {
namespace {

using RouteKeys = std::span<const std::string_view>;

constexpr std::string_view kRouteLayerKeys[] = {"layer", "layer_id", "layer_idx", "layer_index"};
constexpr std::string_view kRouteIdKeys[] = {"topk_ids", "topk_experts", "expert_ids",
                                             "selected_experts", "experts"};

std::optional<JsonValue> FindAnyMember(const JsonValue& object, RouteKeys keys) {
  for (const std::string_view key : keys) {
    if (std::optional<JsonValue> member = object.Find(key)) return member;
  }
  return std::nullopt;
}

void CountChoices(const JsonValue& ids, uint32_t layer, SparseLoad& load) {
  for (const JsonValue& item : ids.Items()) {
    for (const JsonValue& id : item.is_list() ? item.Items() : std::vector{item}) {
      // Servers pad with -1.
      if (const int64_t expert = id.Integer(-1, SparseLoad::kHighestId); expert >= 0) {
        load.Add(layer, static_cast<size_t>(expert), 1);
      }
    }
  }
}

}  // namespace

// Less sure than the readers of traces, whose events may have such keys too.
int32_t RouteLinesReader::Recognize(const LoadSource& source) {
  const auto has_key = [&](std::string_view key) { return HeadHasJsonKey(source.head, key); };
  const bool has_both =
      std::ranges::any_of(kRouteLayerKeys, has_key) && std::ranges::any_of(kRouteIdKeys, has_key);
  return has_both ? GS_RECOGNIZED / 2 : GS_NOT_RECOGNIZED;
}

void RouteLinesReader::Read(const LoadSource& source, const LoadSink& sink) {
  LineReader lines(source.path, kCsvChunkBytes);
  SparseLoad load;
  bool has_routes = false;
  while (const std::optional<LineReader::Line> line = lines.Next()) {
    if (TrimCell(line->text).empty()) continue;
    const JsonFile json(StrCat(source.path, ": line ", lines.line_number()),
                        std::string(line->text));
    const std::optional<JsonValue> layer = FindAnyMember(json.root(), kRouteLayerKeys);
    const std::optional<JsonValue> ids = FindAnyMember(json.root(), kRouteIdKeys);
    if (layer && ids) {
      CountChoices(*ids, static_cast<uint32_t>(layer->Integer(0, SparseLoad::kHighestId)), load);
      has_routes = true;
    } else {
      Require(!has_routes, json.path(), ": expected the keys layer and topk_ids");
      sink.Warn(json.path(), ": skipping this line, which has no layer and topk_ids");
    }
    sink.Progress(static_cast<double>(lines.bytes_read()) /
                  static_cast<double>(lines.file_bytes()));
  }
  WithContext([&] { load.Send(source, sink); }, source.path);
}

}  // namespace gs::hotspot
