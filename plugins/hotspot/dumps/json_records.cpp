// JSON records, a line each or in one list: the experts that tokens chose, or single counts.
#include <algorithm>
#include <map>
#include <span>

#include "arrays/count_tensor.hpp"
#include "dumps/column_names.hpp"
#include "dumps/json_counts.hpp"
#include "dumps/readers.hpp"
#include "dumps/routes.hpp"
#include "dumps/text.hpp"
#include "gearshift/cpp/base64.hpp"
#include "gearshift/io/csv_cells.hpp"
#include "gearshift/io/npy.hpp"

namespace gs::hotspot {
namespace {

constexpr size_t kMaxRecordBytes = size_t{64} << 20;

constexpr std::string_view kRouteLayerKeys[] = {"layer", "layer_id", "layer_idx", "layer_index"};
constexpr std::string_view kRouteExpertKeys[] = {"expert", "expert_id", "expert_idx"};
// The first two leave no doubt that they hold routes.
constexpr std::string_view kRouteIdKeys[] = {"topk_ids", "topk_experts", "expert_ids",
                                             "selected_experts", "experts"};

std::optional<JsonValue> FindAnyMember(const JsonValue& object,
                                       std::span<const std::string_view> keys) {
  for (const std::string_view key : keys) {
    if (std::optional<JsonValue> member = object.Find(key)) return member;
  }
  return std::nullopt;
}

std::optional<JsonValue> FindMemberNamed(const JsonValue& object,
                                         bool (*is_named)(std::string_view)) {
  const std::vector<std::string> keys = object.Keys();
  const auto key = std::ranges::find_if(keys, is_named);
  return key == keys.end() ? std::nullopt : object.Find(*key);
}

uint32_t IdOf(const JsonValue& value) {
  return static_cast<uint32_t>(value.Integer(0, SparseLoad::kHighestId));
}

class RecordCounter {
 public:
  RecordCounter(const LoadSource& source, const LoadSink& sink)
      : source_(source), sink_(sink), load_(source, sink) {}

  void Add(const JsonValue& record) {
    if (AddReply(record) || AddOwnRecord(record)) {
      has_records_ = true;
      return;
    }
    constexpr std::string_view kExpected =
        "topk_ids, routed_experts, or layer, expert and count; --field names another key";
    record.Require(!has_records_, "expected the keys ", kExpected);
    if (!std::exchange(has_skipped_, true)) {
      sink_.Warn(record.Place(), ": skipping the records before the first with ", kExpected);
    }
  }

  void Send() {
    WithContext([&] { load_.Send(); }, source_.path);
  }

 private:
  // As vLLM's server gives it.
  bool AddReply(const JsonValue& reply) {
    if (!source_.stated.field.empty()) return false;
    std::vector<JsonValue> parts{reply};
    if (const auto choices = reply.Find("choices"); choices && choices->is_list()) {
      std::ranges::copy(choices->Items(), std::back_inserter(parts));
    }
    bool has_routes = false;
    for (const JsonValue& part : parts) {
      for (const std::string_view name : kVllmRouteNames) {
        const std::optional<JsonValue> routes = part.Find(name);
        if (!routes) continue;
        AddRoutes(part, *routes, WithContentsOfName(source_, name).stated.contents);
        has_routes = true;
      }
    }
    return has_routes;
  }

  bool AddOwnRecord(const JsonValue& record) {
    const std::string& field = source_.stated.field;
    std::optional<JsonValue> value =
        field.empty() ? FindAnyMember(record, kRouteIdKeys) : record.Find(field);
    if (value && (value->is_list() || value->is_text())) {
      AddRoutes(record, *value, WithContentsOfName(source_, field).stated.contents);
      return true;
    }
    if (field.empty()) value = FindMemberNamed(record, IsCountName);
    if (field.empty() && !value) value = FindMemberNamed(record, IsTokensName);
    const std::optional<JsonValue> layer = FindAnyMember(record, kRouteLayerKeys);
    const std::optional<JsonValue> expert = FindAnyMember(record, kRouteExpertKeys);
    if (!value || (!layer && !expert)) return false;
    if (!layer || !expert)
      Fail(GS_INVALID_ARGUMENT, record.Place(), ": it has a count, but no ",
           layer ? "expert" : "layer");
    const std::optional<JsonValue> time = FindMemberNamed(record, IsTimeName);
    const size_t window = windows_.emplace(time ? time->Json() : "", windows_.size()).first->second;
    const std::pair cell(IdOf(*layer), IdOf(*expert));
    const double count = value->Count();
    Within(record, [&] { load_.Add(cell.first, cell.second, count, window); });
    return true;
  }

  void AddRoutes(const JsonValue& record, const JsonValue& routes, gs_load_contents order) {
    routes.Require(order != GS_CONTENTS_COUNTS,
                   "a list in a record is read as the ids of chosen experts, not as counts");
    if (routes.is_text()) return AddEncodedRoutes(routes, order);
    if (routes.Items().empty()) return;
    if (const std::optional<JsonValue> layer = FindAnyMember(record, kRouteLayerKeys)) {
      return AddRoutesOfLayer(IdOf(*layer), routes);
    }
    routes.Require(routes.Items().front().is_list(), "the record does not tell its layer");
    std::vector<double> ids;
    AddArray(routes, ReadNestedLists(routes, ids, /*may_be_ids=*/true), order);
  }

  // One token's ids, or a list for each token.
  void AddRoutesOfLayer(uint32_t layer, const JsonValue& routes) {
    const std::vector<JsonValue> items = routes.Items();
    for (const JsonValue& token : items.front().is_list() ? items : std::vector{routes}) {
      std::vector<double> ids;
      for (const JsonValue& id : token.Items()) {
        ids.push_back(static_cast<double>(id.Integer(-1, SparseLoad::kHighestId)));
      }
      Within(token, [&] { load_.AddToken(layer, ids); });
    }
  }

  void AddEncodedRoutes(const JsonValue& routes, gs_load_contents order) {
    const std::string file = FromBase64(routes.Text()).value_or("");
    routes.Require(IsNpy(file),
                   "this text is no .npy in Base64, as vLLM's is. SGLang's does not tell its "
                   "shape: decode it, and save it as [tokens, layers, top_k]");
    const HostTensor array = Within(routes, [&] { return DecodeNpy(file); });
    if (array.bytes.empty()) return;
    AddArray(routes, Within(routes, [&] { return BareWindowsOf(array); }), order);
  }

  // With two axes, it is one token's [layers, top_k].
  void AddArray(const JsonValue& place, ExpertWindows ids, gs_load_contents order) {
    if (!std::exchange(ids.has_window_axis, true)) order = GS_CONTENTS_IDS_BY_TOKEN;
    place.Require(order != GS_CONTENTS_UNSTATED,
                  "its name does not tell the order of its axes. Give --contents ids-by-token for "
                  "[tokens, layers, top_k], or ids-by-layer for [layers, tokens, top_k]");
    Within(place, [&] { CountRoutes(ids, order, load_); });
  }

  // Finding a value's place takes a search of its file, so only a failure does.
  template <typename Work>
  static std::invoke_result_t<Work> Within(const JsonValue& value, Work work) {
    try {
      return work();
    } catch (const Error& error) {
      Fail(error.code(), value.Place(), ": ", error.what());
    }
  }

  const LoadSource& source_;
  const LoadSink& sink_;
  SparseLoad load_;
  std::map<std::string, size_t> windows_;  // By the step's text.
  bool has_records_ = false;
  bool has_skipped_ = false;
};

// Passes over blank lines and comments.
std::optional<std::string_view> NextRecordLine(LineReader& lines) {
  while (const std::optional<LineReader::Line> line = lines.Next()) {
    const std::string_view text = TrimCell(line->text);
    if (!text.empty() && !text.starts_with("//")) return line->text;
  }
  return std::nullopt;
}

}  // namespace

// Less sure than the readers of traces, whose events may have such keys too.
int32_t RouteLinesReader::Recognize(const LoadSource& source) {
  std::string head = DecodeHead(source.head);
  head.erase(0, head.find_first_not_of(" \t\r\n["));
  const auto has_key = [&](std::string_view key) { return HeadHasJsonKey(head, key); };
  const auto has_any = [&](std::span<const std::string_view> keys) {
    return std::ranges::any_of(keys, has_key);
  };
  const bool has_field = !source.stated.field.empty() && has_key(source.stated.field);
  const bool has_records = has_any(kVllmRouteNames) || has_any(std::span(kRouteIdKeys).first(2)) ||
                           (has_field && source.stated.contents > GS_CONTENTS_COUNTS) ||
                           (has_any(kRouteLayerKeys) &&
                            (has_any(kRouteIdKeys) || has_any(kRouteExpertKeys) || has_field));
  return has_records ? GS_RECOGNIZED / 2 : GS_NOT_RECOGNIZED;
}

void RouteLinesReader::Read(const LoadSource& source, const LoadSink& sink) {
  RecordCounter counter(source, sink);
  LineReader lines(source.path, kCsvChunkBytes, kMaxRecordBytes);
  std::optional<std::string_view> line = NextRecordLine(lines);
  // Otherwise the file is one list of records, or one record over several lines.
  if (line && TrimCell(*line).ends_with('}') && !TrimCell(*line).starts_with('[')) {
    for (; line; line = NextRecordLine(lines)) {
      const JsonFile json(StrCat(source.path, ": line ", lines.line_number()), std::string(*line));
      counter.Add(json.root());
      sink.Progress(static_cast<double>(lines.bytes_read()) /
                    static_cast<double>(lines.file_bytes()));
    }
  } else {
    const JsonFile json(source.path);
    const JsonValue root = json.root();
    for (const JsonValue& record : root.is_list() ? root.Items() : std::vector{root}) {
      counter.Add(record);
      sink.Progress(0);
    }
  }
  counter.Send();
}

}  // namespace gs::hotspot
