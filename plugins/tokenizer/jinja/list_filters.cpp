// The filters that iterate.
#include <algorithm>

#include "gearshift/cpp/error.hpp"
#include "gearshift/cpp/numbers.hpp"
#include "jinja/library.hpp"
#include "jinja/operators.hpp"
#include "jinja/strings.hpp"

namespace gs::jinja {
namespace {

// `path` is such as "function.name" or "parts.0". Without one, the item itself.
Value AtPath(Value item, const Value& path, const Value& otherwise = {}) {
  if (!path.is_given()) return item;
  if (!path.is_text()) return ItemOf(item, path);
  for (const Value& name : SplitText(path, Value(".", Origin::kTrusted), -1, false)) {
    const auto index = NumberFromText<int64_t>(name.view());
    item = ItemOf(item, index ? Value::Integer(*index) : name);
    if (!item.is_defined() && otherwise.is_given()) item = otherwise;
  }
  return item;
}

Value SortKey(const Value& item, const Value& path, const Value& minds_case) {
  const Value key = AtPath(item, path);
  return key.is_text() && !minds_case.is_true() ? Recased(key, Casing::kLower) : key;
}

// map and select take none as empty.
Value ItemsIfAny(const Value& value) { return ItemsOf(value.is_true() ? value : Value()); }

template <typename Change>
std::vector<Value> MappedItems(const Value& items, const Change& change) {
  std::vector<Value> changed;
  changed.reserve(items.list().size());
  for (const Value& item : items.list()) changed.push_back(change(item));
  return changed;
}

Value ListFilter(const Value& value, const Arguments& given) {
  given.RequireNone();
  return Value(MappedItems(ItemsOf(value), std::identity()));
}

Value ItemsFilter(const Value& value, const Arguments& given) {
  given.RequireNone();
  if (!value.is_defined()) return Value(std::vector<Value>(), Flavour::kGenerator);
  return PairsOf(value.dict(), Flavour::kGenerator);
}

Value FirstFilter(const Value& value, const Arguments& given) {
  given.RequireNone();
  if (value.is_text()) return ItemOf(value, Value::Integer(0));
  const Value items = value.kind() == Kind::kList ? value : ItemsOf(value);
  if (items.list().empty()) return {};
  Value first = items.list().front();
  items.Consume(1);
  return first;
}

Value LastFilter(const Value& value, const Arguments& given) {
  given.RequireNone();
  if (value.is_text()) return ItemOf(value, Value::Integer(-1));
  if (value.is_list(Flavour::kGenerator)) value.Refuse("a list");
  const Value items = value.kind() == Kind::kList ? value : ItemsOf(value);
  return items.list().empty() ? Value() : items.list().back();
}

Value ReverseFilter(const Value& value, const Arguments& given) {
  given.RequireNone();
  if (value.is_text()) return SliceOf(value, Value::None(), Value::None(), Value::Integer(-1));
  const Value items = ItemsOf(value);
  return Value(std::vector(items.list().rbegin(), items.list().rend()),
               value.is_list(Flavour::kGenerator) ? Flavour::kList : Flavour::kGenerator);
}

Value JoinFilter(const Value& value, const Arguments& given) {
  const auto [separator, path] = given.Bind({"d", "attribute"});
  return Joined(separator,
                MappedItems(ItemsOf(value), [&](const Value& item) { return AtPath(item, path); }));
}

Value MapFilter(const Value& value, const Arguments& given) {
  const Value items = ItemsIfAny(value);
  if (given.positional.empty()) {
    const auto [path, otherwise] = given.Bind({"attribute", "default"});
    return Value(
        MappedItems(items, [&](const Value& item) { return AtPath(item, path, otherwise); }),
        Flavour::kGenerator);
  }
  const std::string_view name = given.positional[0].view();
  const Filter filter = FindFilter(name);
  // Each map within a map would go a level deeper, as often as a call has arguments.
  RequireSupport(filter != nullptr && filter != MapFilter, "map with the filter '", name,
                 "' is not supported");
  const Arguments rest = given.From(1);
  return Value(MappedItems(items, [&](const Value& item) { return filter(item, rest); }),
               Flavour::kGenerator);
}

template <bool kByPath, bool kWanted>
Value SelectFilter(const Value& value, const Arguments& given) {
  constexpr size_t kTestAt = kByPath ? 1 : 0;
  Require(!kByPath || !given.positional.empty(), "the filter needs the name of an attribute");
  const Value path = kByPath ? given.positional[0] : Value();
  Test test = [](const Value& item, const Arguments&) { return item.is_true(); };
  if (given.positional.size() > kTestAt) {
    const std::string_view name = given.positional[kTestAt].view();
    test = FindTest(name);
    if (test == nullptr) Fail(GS_UNSUPPORTED, "the test '", name, "' is not supported");
  }
  const Arguments rest = given.From(kTestAt + 1);
  const Value items = ItemsIfAny(value);
  std::vector<Value> kept;
  for (const Value& item : items.list()) {
    if (test(AtPath(item, path), rest) == kWanted) kept.push_back(item);
  }
  return Value(std::move(kept), Flavour::kGenerator);
}

Value SortFilter(const Value& value, const Arguments& given) {
  const auto [descends, minds_case, path] = given.Bind({"reverse", "case_sensitive", "attribute"});
  const Value paths(path.is_text() ? SplitText(path, Value(",", Origin::kTrusted), -1, false)
                                   : std::vector{path});
  const auto key_of = [&](const Value& item) {
    return Value(
        MappedItems(paths, [&](const Value& each) { return SortKey(item, each, minds_case); }));
  };
  return Sorted(value, key_of, descends.is_true());
}

Value DictSortFilter(const Value& value, const Arguments& given) {
  const auto [minds_case, by, descends] = given.Bind({"case_sensitive", "by", "reverse"});
  const Value path = Value::Integer(by.is_given() && by.view() == "value" ? 1 : 0);
  return Sorted(
      PairsOf(value.dict(), Flavour::kList),
      [&](const Value& pair) { return SortKey(pair, path, minds_case); }, descends.is_true());
}

template <bool kWantsLargest>
Value ExtremeFilter(const Value& value, const Arguments& given) {
  const auto [minds_case, path] = given.Bind({"case_sensitive", "attribute"});
  const Value items = ItemsOf(value);
  const auto best = std::min_element(
      items.list().begin(), items.list().end(), [&](const Value& a, const Value& b) {
        return Less(SortKey(kWantsLargest ? b : a, path, minds_case),
                    SortKey(kWantsLargest ? a : b, path, minds_case));
      });
  return items.list().empty() ? Value() : *best;
}

Value UniqueFilter(const Value& value, const Arguments& given) {
  const auto [minds_case, path] = given.Bind({"case_sensitive", "attribute"});
  const Value items = ItemsOf(value);
  Dict seen;
  std::vector<Value> kept;
  for (const Value& item : items.list()) {
    seen.Set(SortKey(item, path, minds_case), {});
    if (seen.items().size() > kept.size()) kept.push_back(item);
  }
  return Value(std::move(kept), Flavour::kGenerator);
}

Value SumFilter(const Value& value, const Arguments& given) {
  const auto [path, start] = given.Bind({"attribute", "start"});
  const Value items = ItemsOf(value);
  const Operator add = FindOperator("+");
  Value sum = start.is_defined() ? start : Value::Integer(0);
  for (const Value& item : items.list()) sum = add(sum, AtPath(item, path));
  return sum;
}

}  // namespace

Filter FindListFilter(std::string_view name) {
  static const std::map<std::string_view, Filter> kFilters = {
      {"dictsort", DictSortFilter},
      {"first", FirstFilter},
      {"items", ItemsFilter},
      {"join", JoinFilter},
      {"last", LastFilter},
      {"list", ListFilter},
      {"map", MapFilter},
      {"max", ExtremeFilter<true>},
      {"min", ExtremeFilter<false>},
      {"reject", SelectFilter<false, false>},
      {"rejectattr", SelectFilter<true, false>},
      {"reverse", ReverseFilter},
      {"select", SelectFilter<false, true>},
      {"selectattr", SelectFilter<true, true>},
      {"sort", SortFilter},
      {"sum", SumFilter},
      {"unique", UniqueFilter}};
  return FindIn(kFilters, name);
}

}  // namespace gs::jinja
