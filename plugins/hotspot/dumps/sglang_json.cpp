// SGLang's {"logical_count": ...}: [layers, experts], or [steps, layers, experts].
#include "dumps/dense_layers.hpp"
#include "dumps/json_file.hpp"
#include "dumps/readers.hpp"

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

}  // namespace

int32_t SglangJsonReader::Recognize(const LoadSource& source) {
  return HeadHasJsonKey(source.head, kLogicalCountKey) ? GS_RECOGNIZED : GS_NOT_RECOGNIZED;
}

void SglangJsonReader::Read(const LoadSource& source, const LoadSink& sink) {
  const JsonFile json(source.path);
  const JsonValue all = json.root().Member(kLogicalCountKey);
  std::vector<double> counts;
  size_t layers = 0;
  size_t experts = 0;
  for (const JsonValue& step : IsListOfMatrices(all) ? all.Items() : std::vector{all}) {
    for (const JsonValue& layer : ItemsOfOneLength(step, layers, "layers")) {
      for (const JsonValue& count : ItemsOfOneLength(layer, experts, "experts")) {
        counts.push_back(count.Count());
      }
    }
  }
  const size_t cells = layers * experts;
  const auto for_each = [&](const MatrixVisitor& visit) {
    for (size_t start = 0; start < counts.size(); start += cells) visit({&counts[start], cells});
  };
  WithContext([&] { StreamExpertLoad({counts.size() / cells, layers, experts, for_each}, sink); },
              source.path);
}

}  // namespace gs::hotspot
