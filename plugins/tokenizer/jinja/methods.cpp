// The methods of strings, dicts and lists.
#include <algorithm>

#include "gearshift/cpp/error.hpp"
#include "jinja/budget.hpp"
#include "jinja/library.hpp"
#include "jinja/operators.hpp"
#include "jinja/strings.hpp"

namespace gs::jinja {
namespace {

template <bool kLeft, bool kRight>
Value StripMethod(const Value& text, const Arguments& given) {
  return Stripped(text, given.Only("chars"), kLeft, kRight);
}

template <bool kFromEnd>
Value SplitMethod(const Value& text, const Arguments& given) {
  const auto [separator, most] = given.Bind({"sep", "maxsplit"});
  return Value(SplitText(text, separator, IntegerOr(most, -1), kFromEnd));
}

Value SplitLinesMethod(const Value& text, const Arguments& given) {
  return Value(SplitLines(text, given.Only("keepends").is_true()));
}

template <bool kFromEnd>
Value PartitionMethod(const Value& text, const Arguments& given) {
  const Value separator(given.Only("sep").text());
  std::vector<Value> pieces = SplitText(text, separator, 1, kFromEnd);
  if (pieces.size() == 1) {
    pieces.insert(kFromEnd ? pieces.begin() : pieces.end(), 2, Value(MarkedText()));
  } else {
    // The middle is the text's own, so that a user cannot have it pass for the template's.
    const size_t at = pieces[0].text().size();
    pieces.insert(pieces.begin() + 1, Value(text.text().Slice({at, at + separator.text().size()})));
  }
  return Value(std::move(pieces), Flavour::kTuple);
}

template <bool kAtEnd>
bool HasAffix(const Value& text, const Value& affix) {
  SpendOnCopy(affix.text().size());
  return kAtEnd ? text.view().ends_with(affix.view()) : text.view().starts_with(affix.view());
}

template <bool kAtEnd>
Value AffixMethod(const Value& text, const Arguments& given) {
  const Value affix = given.Only("affix");
  const auto choices = affix.is_list(Flavour::kTuple) ? affix.list() : std::span(&affix, 1);
  return Value::Boolean(std::any_of(choices.begin(), choices.end(), [&](const Value& choice) {
    return HasAffix<kAtEnd>(text, choice);
  }));
}

template <bool kAtEnd>
Value RemoveAffixMethod(const Value& text, const Arguments& given) {
  const Value affix = given.Only("affix");
  const size_t bytes = HasAffix<kAtEnd>(text, affix) ? affix.text().size() : 0;
  const size_t size = text.text().size();
  return Value(text.text().Slice(kAtEnd ? Span{0, size - bytes} : Span{bytes, size}));
}

template <bool kFromEnd>
Value FindTextMethod(const Value& text, const Arguments& given) {
  const auto [part, start] = given.Bind({"sub", "start"});
  const Value rest =
      SliceOf(text, start.is_given() ? start : Value::None(), Value::None(), Value::None());
  const size_t skipped = LengthOf(text) - LengthOf(rest);
  if (part.view().empty())
    return Value::Integer(static_cast<int64_t>(kFromEnd ? LengthOf(text) : skipped));
  const std::vector<Value> pieces = SplitText(rest, part, 1, kFromEnd);
  return Value::Integer(pieces.size() == 1 ? -1
                                           : static_cast<int64_t>(skipped + LengthOf(pieces[0])));
}

Value CountTextMethod(const Value& text, const Arguments& given) {
  const Value part(given.Only("sub").text());
  return Value::Integer(std::ssize(SplitText(text, part, -1, false)) - 1);
}

Value ReplaceMethod(const Value& text, const Arguments& given) {
  const auto [old, with, most] = given.Bind({"old", "new", "count"});
  return Replaced(text, old, with, IntegerOr(most, -1));
}

Value JoinMethod(const Value& separator, const Arguments& given) {
  const Value items = ItemsOf(given.Only("iterable"));
  for (const Value& item : items.list()) {
    if (!item.is_text()) item.Refuse("a string to join");
  }
  return Joined(separator, items.list());
}

template <Casing kCasing>
Value CaseMethod(const Value& text, const Arguments& given) {
  given.RequireNone();
  return Recased(text, kCasing);
}

Value GetMethod(const Value& dict, const Arguments& given) {
  const auto [key, otherwise] = given.Bind({"key", "default"});
  if (const Value* found = dict.dict().Find(key); found != nullptr) return *found;
  return given.positional.size() > 1 ? otherwise : Value::None();
}

Value ItemsMethod(const Value& dict, const Arguments& given) {
  given.RequireNone();
  return PairsOf(dict.dict(), Flavour::kView);
}

template <size_t kPart>
Value ViewMethod(const Value& dict, const Arguments& given) {
  given.RequireNone();
  std::vector<Value> parts;
  for (const auto& item : dict.dict().items()) parts.push_back(std::get<kPart>(item));
  return Value(std::move(parts), Flavour::kView);
}

Value CopyMethod(const Value& value, const Arguments& given) {
  given.RequireNone();
  return value;
}

Value IndexMethod(const Value& list, const Arguments& given) {
  const Value wanted = given.Only("value");
  const std::span<const Value> items = list.list();
  const auto found = std::find_if(items.begin(), items.end(),
                                  [&](const Value& item) { return Equal(item, wanted); });
  Require(found != items.end(), "index: the list lacks the value");
  return Value::Integer(found - items.begin());
}

Value CountItemsMethod(const Value& list, const Arguments& given) {
  const Value wanted = given.Only("value");
  return Value::Integer(std::count_if(list.list().begin(), list.list().end(),
                                      [&](const Value& item) { return Equal(item, wanted); }));
}

}  // namespace

Value PairsOf(const Dict& dict, Flavour flavour) {
  std::vector<Value> pairs;
  for (const auto& [key, value] : dict.items()) {
    pairs.emplace_back(std::vector{key, value}, Flavour::kTuple);
  }
  return Value(std::move(pairs), flavour);
}

// As in transformers' sandbox, none changes its value.
Filter FindMethod(const Value& value, std::string_view name) {
  static const std::map<std::string_view, Filter> kOfText = {
      {"capitalize", CaseMethod<Casing::kCapitalized>},
      {"count", CountTextMethod},
      {"endswith", AffixMethod<true>},
      {"find", FindTextMethod<false>},
      {"format", FormatWithBraces},
      {"join", JoinMethod},
      {"lower", CaseMethod<Casing::kLower>},
      {"lstrip", StripMethod<true, false>},
      {"partition", PartitionMethod<false>},
      {"removeprefix", RemoveAffixMethod<false>},
      {"removesuffix", RemoveAffixMethod<true>},
      {"replace", ReplaceMethod},
      {"rfind", FindTextMethod<true>},
      {"rpartition", PartitionMethod<true>},
      {"rsplit", SplitMethod<true>},
      {"rstrip", StripMethod<false, true>},
      {"split", SplitMethod<false>},
      {"splitlines", SplitLinesMethod},
      {"startswith", AffixMethod<false>},
      {"strip", StripMethod<true, true>},
      {"title", CaseMethod<Casing::kTitleMethod>},
      {"upper", CaseMethod<Casing::kUpper>}};
  static const std::map<std::string_view, Filter> kOfDict = {{"copy", CopyMethod},
                                                             {"get", GetMethod},
                                                             {"items", ItemsMethod},
                                                             {"keys", ViewMethod<0>},
                                                             {"values", ViewMethod<1>}};
  static const std::map<std::string_view, Filter> kOfList = {
      {"copy", CopyMethod}, {"count", CountItemsMethod}, {"index", IndexMethod}};
  if (value.is_text()) return FindIn(kOfText, name);
  if (value.kind() == Kind::kDict) return FindIn(kOfDict, name);
  return value.is_list(Flavour::kList) || value.is_list(Flavour::kTuple) ? FindIn(kOfList, name)
                                                                         : nullptr;
}

}  // namespace gs::jinja
