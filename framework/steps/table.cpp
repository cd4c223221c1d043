// Results as people read them.
#include "steps/table.hpp"

#include "gearshift/cpp/error.hpp"
#include "gearshift/io/columns.hpp"

namespace gs::framework {
namespace {

constexpr size_t kMaxRows = 40;
constexpr size_t kMaxListedItems = 16;

std::string Cell(const Json& json, bool is_nested = false) {
  if (json.is_null()) return "-";
  if (json.is_number_float()) return ShortNumber(json.get<double>(), 6);
  if (!json.is_structured()) return OneLine(PlainText(json));
  Strings parts;
  for (const auto& item : json.items()) {
    if (parts.size() == kMaxListedItems) {
      parts.push_back(StrCat("... ", json.size() - kMaxListedItems, " more"));
      break;
    }
    parts.push_back((json.is_object() ? item.key() + "=" : "") + Cell(item.value(), true));
  }
  if (is_nested) return StrCat('[', Join(parts), ']');
  return parts.empty() ? "none" : Join(parts);
}

bool IsListOfObjects(const Json& json) {
  return json.is_array() && !json.empty() && std::ranges::all_of(json, &Json::is_object);
}

std::string RowsTable(const Json& objects) {
  const size_t shown = std::min(objects.size(), kMaxRows);
  Strings keys;
  for (size_t i = 0; i < shown; ++i) {
    for (const auto& item : objects[i].items()) {
      if (!Contains(keys, item.key())) keys.push_back(item.key());
    }
  }
  std::vector<Strings> rows = {keys};
  for (size_t i = 0; i < shown; ++i) {
    rows.push_back(
        Collect(keys, [&](const std::string& key) { return Cell(objects[i].value(key, Json())); }));
  }
  std::string text = AlignColumns(rows);
  if (shown < objects.size()) {
    text += StrCat("... ", objects.size() - shown, " more; --json prints all\n");
  }
  return text;
}

// Plain values first, in two columns, and then a block for each nested value.
std::string ObjectTable(const Json& object) {
  std::vector<Strings> plain;
  std::string blocks;
  for (const auto& item : object.items()) {
    const Json& value = item.value();
    if (value.is_object() && !value.empty()) {
      blocks += StrCat(item.key(), ":\n", Indent(ObjectTable(value)));
    } else if (IsListOfObjects(value)) {
      blocks += StrCat(item.key(), ":\n", Indent(RowsTable(value)));
    } else {
      plain.push_back({item.key(), Cell(value)});
    }
  }
  return AlignColumns(plain) + blocks;
}

}  // namespace

std::string Present(const Outcome& outcome) {
  if (!outcome.summary) return ObjectTable(outcome.result);
  const std::string& summary = *outcome.summary;
  return summary.empty() || summary.ends_with('\n') ? summary : summary + '\n';
}

std::string Indent(std::string_view lines) {
  Strings indented = Split(lines, '\n');
  for (std::string& line : indented) {
    if (!line.empty()) line.insert(0, "  ");
  }
  return Join(indented, "\n");
}

}  // namespace gs::framework
