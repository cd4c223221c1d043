// Adds up JSON records: the experts that tokens chose, or counts.
#include "dumps/record_counter.hpp"

#include <algorithm>
#include <span>
#include <utility>

#include "arrays/count_tensor.hpp"
#include "dumps/column_names.hpp"
#include "dumps/json_counts.hpp"
#include "dumps/routes.hpp"
#include "gearshift/cpp/base64.hpp"
#include "gearshift/io/npy.hpp"

namespace gs::hotspot {
namespace {

constexpr size_t kMostChoicesOfToken = 16;

std::optional<JsonValue> FindAnyMember(const JsonValue& object,
                                       std::span<const std::string_view> keys) {
  for (const std::string_view key : keys) {
    if (std::optional<JsonValue> member = object.Find(key)) return member;
  }
  return std::nullopt;
}

uint32_t IdOf(const JsonValue& value) {
  return static_cast<uint32_t>(value.Integer(0, SparseLoad::kHighestId));
}

// Finding a value's place takes a search of its file, so only a failure does.
template <typename Work>
std::invoke_result_t<Work> Within(const JsonValue& value, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    Fail(error.code(), value.Place(), ": ", error.what());
  }
}

}  // namespace

void RecordCounter::Add(const JsonValue& record) {
  if (AddReply(record) || AddOwnRecord(record)) {
    has_records_ = true;
    return;
  }
  constexpr std::string_view kExpected =
      "topk_ids, routed_experts or count; --field names another key";
  record.Require(!has_records_, "expected the keys ", kExpected);
  if (!std::exchange(has_skipped_, true)) {
    sink_.Warn(record.Place(), ": skipping the records before the first with ", kExpected);
  }
}

void RecordCounter::Send() {
  const bool is_by_slot = list_length_ > 0 && !source_.stated.placement_path().empty();
  WithContext([&] { is_by_slot ? load_.SendBySlot() : load_.Send(); }, source_.path);
}

// As vLLM's server gives it.
bool RecordCounter::AddReply(const JsonValue& reply) {
  const std::string& field = source_.stated.field;
  std::vector<JsonValue> parts{reply};
  if (const auto choices = reply.Find("choices"); choices && choices->is_list()) {
    std::ranges::copy_if(choices->Items(), std::back_inserter(parts), &JsonValue::is_object);
  }
  bool has_routes = false;
  for (const JsonValue& part : parts) {
    for (const std::string_view name : kVllmRouteNames) {
      const std::optional<JsonValue> routes = part.Find(name);
      if (!routes || (!field.empty() && field != name)) continue;
      AddRoutes(part, *routes, WithContentsOfName(source_, name).stated.contents);
      has_routes = true;
    }
  }
  return has_routes;
}

bool RecordCounter::AddOwnRecord(const JsonValue& record) {
  const std::string key = KeyOfLoad(record);
  const std::optional<JsonValue> value = record.Find(key);
  if (!value) return false;
  if (!value->is_list() && !value->is_text()) return AddOneCount(record, *value);
  if (HoldsCounts(*value, key)) {
    AddCounts(record, *value);
  } else {
    AddRoutes(record, *value, source_.stated.contents);
  }
  return true;
}

std::string RecordCounter::KeyOfLoad(const JsonValue& record) const {
  if (!source_.stated.field.empty()) return source_.stated.field;
  for (const std::string_view key : kRecordRouteKeys) {
    if (record.Find(key)) return std::string(key);
  }
  const std::optional<JsonValue> vague = record.Find(kRecordVagueKey);
  const std::vector<std::string> keys = record.Keys();
  auto key = std::ranges::find_if(keys, IsCountName);
  if (vague && vague->is_list()) {
    record.Require(key == keys.end(), "it has both experts and counts; name the load with --field");
    return std::string(kRecordVagueKey);
  }
  if (key == keys.end() && FindAnyMember(record, kRecordExpertKeys))
    key = std::ranges::find_if(keys, IsTokensName);
  return key == keys.end() ? "" : *key;
}

bool RecordCounter::HoldsCounts(const JsonValue& list, const std::string& key) const {
  const gs_load_contents stated = source_.stated.contents;
  if (stated != GS_CONTENTS_UNSTATED) return stated == GS_CONTENTS_COUNTS;
  if (IsCountName(key)) return true;
  if (std::ranges::count(kRecordRouteKeys, key) > 0) return false;
  const auto is_one_token = [](const JsonValue& ids) {
    return ids.Items().size() <= kMostChoicesOfToken;
  };
  const std::vector<JsonValue> items = list.Items();
  list.Require(key == kRecordVagueKey &&
                   is_one_token(!items.empty() && items[0].is_list() ? items[0] : list),
               "these may be counts or ids. Give --contents counts, or ids-by-token");
  return false;
}

// Without a step, records make one window together, unless each is a whole one.
size_t RecordCounter::WindowOf(const JsonValue& record, bool is_whole_window) {
  const std::vector<std::string> keys = record.Keys();
  std::string time;
  for (const std::string& key : keys) {
    if (IsTimeName(key)) time += record.Member(key).Json() + '\n';
  }
  if (time.empty() && is_whole_window) time = StrCat(windows_.size());
  return windows_.emplace(time, windows_.size()).first->second;
}

bool RecordCounter::AddOneCount(const JsonValue& record, const JsonValue& count) {
  const std::optional<JsonValue> layer = FindAnyMember(record, kRecordLayerKeys);
  const std::optional<JsonValue> expert = FindAnyMember(record, kRecordExpertKeys);
  if (!layer && !expert) return false;
  if (!layer || !expert) {
    Fail(GS_INVALID_ARGUMENT, record.Place(), ": it has a count, but no ",
         layer ? "expert" : "layer");
  }
  const std::pair cell(IdOf(*layer), IdOf(*expert));
  const double amount = count.Count();
  const size_t window = WindowOf(record);
  Within(record, [&] { load_.Add(cell.first, cell.second, amount, window); });
  return true;
}

// One layer's, or a list for each layer.
void RecordCounter::AddCounts(const JsonValue& record, const JsonValue& list) {
  const std::optional<JsonValue> layer = FindAnyMember(record, kRecordLayerKeys);
  const std::vector<JsonValue> rows = layer ? std::vector{list} : list.Items();
  if (!layer) Within(list, [&] { load_.SetLayerCount(rows.size()); });
  const size_t window = WindowOf(record, !layer);
  for (uint32_t number = layer ? IdOf(*layer) : 0; const JsonValue& row : rows) {
    const std::vector<JsonValue> counts = row.Items();
    if (list_length_ == 0) list_length_ = counts.size();
    row.Require(counts.size() == list_length_, "ragged list: it has ", counts.size(),
                " experts, but the first has ", list_length_);
    for (size_t expert = 0; expert < counts.size(); ++expert) {
      const double amount = counts[expert].Count();
      Within(row, [&] { load_.Add(number, expert, amount, window); });
    }
    ++number;
  }
}

void RecordCounter::AddRoutes(const JsonValue& record, const JsonValue& routes,
                              gs_load_contents order) {
  routes.Require(order != GS_CONTENTS_COUNTS, "these are the ids of chosen experts, and no counts");
  if (routes.is_text()) return AddEncodedRoutes(routes, order);
  if (routes.Items().empty()) return;
  if (const std::optional<JsonValue> layer = FindAnyMember(record, kRecordLayerKeys)) {
    return AddRoutesOfLayer(IdOf(*layer), routes);
  }
  routes.Require(routes.Items().front().is_list(), "the record does not tell its layer");
  std::vector<double> ids;
  AddArray(routes, ReadNestedLists(routes, ids, /*may_be_ids=*/true), order);
}

// One token's ids, or a list for each token.
void RecordCounter::AddRoutesOfLayer(uint32_t layer, const JsonValue& routes) {
  const std::vector<JsonValue> items = routes.Items();
  for (const JsonValue& token : items.front().is_list() ? items : std::vector{routes}) {
    std::vector<double> ids;
    for (const JsonValue& id : token.Items()) {
      ids.push_back(static_cast<double>(id.Integer(-1, SparseLoad::kHighestId)));
    }
    Within(token, [&] { load_.AddToken(layer, ids); });
  }
}

void RecordCounter::AddEncodedRoutes(const JsonValue& routes, gs_load_contents order) {
  const std::string file = FromBase64(routes.Text()).value_or("");
  routes.Require(IsNpy(file),
                 "this text is no .npy in Base64, as vLLM's is. SGLang's does not tell its "
                 "shape: decode it, and save it as [tokens, layers, top_k]");
  const HostTensor array = Within(routes, [&] { return DecodeNpy(file); });
  if (array.bytes.empty()) return;
  AddArray(routes, Within(routes, [&] { return BareWindowsOf(array); }), order);
}

// With two axes, it is one token's [layers, top_k].
void RecordCounter::AddArray(const JsonValue& place, ExpertWindows ids, gs_load_contents order) {
  if (!std::exchange(ids.has_window_axis, true)) order = GS_CONTENTS_IDS_BY_TOKEN;
  place.Require(order != GS_CONTENTS_UNSTATED,
                "its name does not tell the order of its axes. Give --contents ids-by-token for "
                "[tokens, layers, top_k], or ids-by-layer for [layers, tokens, top_k]");
  Within(place, [&] { CountRoutes(ids, order, load_); });
}

}  // namespace gs::hotspot
