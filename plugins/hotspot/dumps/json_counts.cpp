// [layers, experts] or [steps, layers, experts] as JSON: bare, or as SGLang's logical_count.
#include "dumps/bare_numbers.hpp"
#include "dumps/json_file.hpp"
#include "dumps/readers.hpp"
#include "dumps/text.hpp"

namespace gs::hotspot {
namespace {

constexpr std::string_view kLogicalCountKey = "logical_count";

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

// The windows borrow `counts`.
ExpertWindows ReadNestedLists(const JsonValue& all, std::vector<double>& counts) {
  const bool has_steps = IsListOfMatrices(all);
  size_t layers = 0;
  size_t experts = 0;
  for (const JsonValue& step : has_steps ? all.Items() : std::vector{all}) {
    for (const JsonValue& layer : ItemsOfOneLength(step, layers, "layers")) {
      for (const JsonValue& count : ItemsOfOneLength(layer, experts, "experts")) {
        counts.push_back(count.Count());
      }
    }
  }
  ExpertWindows windows = ExpertWindows::Of(counts, layers, experts);
  windows.has_window_axis = has_steps;
  return windows;
}

}  // namespace

int32_t SglangJsonReader::Recognize(const LoadSource& source) {
  return HeadHasJsonKey(source.head, kLogicalCountKey) ? GS_RECOGNIZED : GS_NOT_RECOGNIZED;
}

void SglangJsonReader::Read(const LoadSource& source, const LoadSink& sink) {
  const JsonFile json(source.path);
  std::vector<double> counts;
  const ExpertWindows windows = ReadNestedLists(json.root().Member(kLogicalCountKey), counts);
  WithContext([&] { StreamExpertLoad(windows, sink); }, source.path);
}

int32_t JsonListReader::Recognize(const LoadSource& source) {
  std::string text = DecodeHead(source.head);
  std::erase_if(text, [](char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; });
  return text.starts_with("[[") ? GS_RECOGNIZED : GS_NOT_RECOGNIZED;
}

void JsonListReader::Read(const LoadSource& source, const LoadSink& sink) {
  const JsonFile json(source.path);
  std::vector<double> counts;
  const ExpertWindows windows = ReadNestedLists(json.root(), counts);
  WithContext([&] { SendBareNumbers(windows, source, sink); }, source.path);
}

}  // namespace gs::hotspot
