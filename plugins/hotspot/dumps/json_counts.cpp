// [layers, experts] or [steps, layers, experts] as JSON: bare, or as SGLang's logical_count.
#include "dumps/json_counts.hpp"

#include "dumps/bare_numbers.hpp"
#include "dumps/fields.hpp"
#include "dumps/readers.hpp"
#include "dumps/routes.hpp"
#include "dumps/text.hpp"

namespace gs::hotspot {
namespace {

// The first list at each level sets `length` for the others.
std::vector<JsonValue> ItemsOfOneLength(const JsonValue& list, size_t& length,
                                        std::string_view what) {
  std::vector<JsonValue> items = list.Items();
  list.Require(!items.empty(), "the list is empty");
  if (length == 0) length = items.size();
  list.Require(items.size() == length, "ragged list: it has ", items.size(), ' ', what,
               ", but the first has ", length);
  return items;
}

bool IsListOfMatrices(JsonValue value) {
  for (int level = 0; level < 2; ++level) {
    const std::vector<JsonValue> items = value.Items();
    if (items.empty() || !items.front().is_list()) return false;
    value = items.front();
  }
  return true;
}

std::string KeyOfMatrix(const JsonValue& object, const std::string& field) {
  std::vector<std::string> keys = object.Keys();
  std::erase_if(keys, [&](const std::string& key) {
    const JsonValue member = object.Member(key);
    const std::vector<JsonValue> rows =
        member.is_list() ? member.Items() : std::vector<JsonValue>();
    return rows.empty() || !rows.front().is_list();
  });
  return WithContext([&] { return ChooseField(keys, field, "nested list"); }, object.Place());
}

}  // namespace

ExpertWindows ReadNestedLists(const JsonValue& all, std::vector<double>& numbers, bool may_be_ids) {
  const bool has_steps = IsListOfMatrices(all);
  size_t layers = 0;
  size_t experts = 0;
  for (const JsonValue& step : has_steps ? all.Items() : std::vector{all}) {
    for (const JsonValue& layer : ItemsOfOneLength(step, layers, "layers")) {
      for (const JsonValue& count : ItemsOfOneLength(layer, experts, "experts")) {
        numbers.push_back(may_be_ids && count.Equals(kNoExpert) ? kNoExpert : count.Count());
      }
    }
  }
  ExpertWindows windows = ExpertWindows::Of(numbers, layers, experts);
  windows.has_window_axis = has_steps;
  return windows;
}

int32_t SglangJsonReader::Recognize(const LoadSource& source) {
  const bool is_wanted = source.stated.field.empty() || source.stated.field == kSglangCountsKey;
  return is_wanted && HeadHasJsonKey(source.head, kSglangCountsKey) ? GS_RECOGNIZED
                                                                    : GS_NOT_RECOGNIZED;
}

void SglangJsonReader::Read(const LoadSource& source, const LoadSink& sink) {
  const JsonFile json(source.path);
  std::vector<double> counts;
  const ExpertWindows windows = ReadNestedLists(json.root().Member(kSglangCountsKey), counts);
  WithContext([&] { StreamExpertLoad(windows, sink); }, source.path);
}

int32_t JsonListReader::Recognize(const LoadSource& source) {
  std::string text = DecodeHead(source.head);
  std::erase_if(text, [](char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; });
  if (text.starts_with("[[")) return GS_RECOGNIZED;
  // Any other format that is JSON has the first say.
  const bool has_matrix = text.starts_with('{') && text.find("\":[[") != std::string::npos;
  return has_matrix ? GS_RECOGNIZED / 4 : GS_NOT_RECOGNIZED;
}

void JsonListReader::Read(const LoadSource& source, const LoadSink& sink) {
  if (HasSeveralRecordLines(source.path)) return RouteLinesReader::Read(source, sink);
  const JsonFile json(source.path);
  const JsonValue root = json.root();
  const std::string key = root.is_object() ? KeyOfMatrix(root, source.stated.field) : "";
  std::vector<double> numbers;
  const ExpertWindows windows =
      ReadNestedLists(root.is_object() ? root.Member(key) : root, numbers, /*may_be_ids=*/true);
  WithContext([&] { SendBareNumbers(windows, WithContentsOfName(source, key), sink); },
              source.path);
}

}  // namespace gs::hotspot
