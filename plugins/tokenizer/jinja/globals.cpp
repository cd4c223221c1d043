// The functions that transformers gives every template.
#include "gearshift/cpp/error.hpp"
#include "jinja/budget.hpp"
#include "jinja/library.hpp"
#include "jinja/printing.hpp"

namespace gs::jinja {
namespace {

Dict DictFrom(const Arguments& given) {
  const Value source = Arguments{given.positional}.Only("mapping");
  const Value pairs =
      source.kind() == Kind::kDict ? PairsOf(source.dict(), Flavour::kList) : ItemsOf(source);
  Dict dict;
  for (const Value& pair : pairs.list()) {
    Require(pair.list().size() == 2, "a dict is made of pairs");
    dict.Set(pair.list()[0], pair.list()[1]);
  }
  for (const auto& [name, value] : given.named) dict.Set(name, value);
  return dict;
}

Value RangeFunction(const Arguments& given) {
  constexpr size_t kMaxItems = 100'000;  // That of Jinja2's sandbox.
  const auto [first, second, third] = given.Bind({"start", "stop", "step"});
  const bool has_start = given.positional.size() > 1;
  const int64_t stop = (has_start ? second : first).integer();
  const int64_t step = IntegerOr(third, 1);
  Require(step != 0, "a range has a step of zero");
  const Origin origin = first.origin() == Origin::kUser ? Origin::kUser : third.origin();
  std::vector<Value> items;
  for (int64_t at = has_start ? first.integer() : 0; step > 0 ? at < stop : at > stop;) {
    Require(items.size() < kMaxItems, "a range is longer than the limit of ", kMaxItems, " items");
    items.push_back(Value::Integer(at, has_start ? origin : Origin::kTrusted));
    if (__builtin_add_overflow(at, step, &at)) break;
  }
  return Value(std::move(items), Flavour::kRange);
}

Value RaiseFunction(const Arguments& given) {
  Fail(GS_INVALID_ARGUMENT, Str(given.Only("message")).view());
}

Value FormattedTime(const Value& format, std::time_t now) {
  std::tm local{};
  Require(localtime_r(&now, &local) != nullptr, "the time ", now, " has no date");
  std::array<char, 1024> text{};
  Spend(text.size() + format.text().size());
  // The dot tells an empty result from one that does not fit.
  const std::string dotted = StrCat('.', format.view());
  const size_t bytes = std::strftime(text.data(), text.size(), dotted.c_str(), &local);
  Require(bytes > 0, "strftime_now would give more than ", text.size(), " bytes");
  const std::string_view result(text.data() + 1, bytes - 1);
  tokenizer::RequireUtf8(result, "what strftime_now gives");
  return {result, format.text().OriginOf({0, format.text().size()})};
}

}  // namespace

Value FindGlobal(const Value& name, std::deque<Dict>& namespaces, std::time_t now) {
  if (name.view() == "range") return Value::Callable(RangeFunction);
  if (name.view() == "raise_exception") return Value::Callable(RaiseFunction);
  if (name.view() == "dict") {
    return Value::Callable([](const Arguments& given) { return Value(DictFrom(given)); });
  }
  if (name.view() == "strftime_now") {
    return Value::Callable(
        [now](const Arguments& given) { return FormattedTime(given.Only("format"), now); });
  }
  if (name.view() != "namespace") return Value::Undefined(name);
  return Value::Callable([&namespaces](const Arguments& given) {
    Dict& members = namespaces.emplace_back(DictFrom(given));
    Spend(64 + (32 * members.items().size()));  // It stays until the end, so this bounds memory.
    return Value::Namespace(members);
  });
}

}  // namespace gs::jinja
