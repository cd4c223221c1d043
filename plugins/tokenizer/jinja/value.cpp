#include "jinja/value.hpp"

#include <algorithm>
#include <bit>

#include "gearshift/cpp/error.hpp"
#include "jinja/budget.hpp"

namespace gs::jinja {
namespace {

struct Sequence {
  std::vector<Value> items;
  size_t consumed = 0;
};

template <typename Object>
struct Counted {
  Counted(Object&& from, size_t bytes)
      : holding(sizeof(Counted) + bytes), object(std::move(from)) {}
  Holding holding;
  Object object;
};

bool EqualLists(std::span<const Value> a, std::span<const Value> b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(), Equal);
}

bool EqualDicts(const Dict& a, const Dict& b) {
  return a.items().size() == b.items().size() &&
         std::all_of(a.items().begin(), a.items().end(), [&](const auto& item) {
           const Value* other = b.Find(item.first);
           return other != nullptr && Equal(item.second, *other);
         });
}

}  // namespace

void RequireListSize(size_t items) {
  constexpr size_t kMaxItems = size_t{1} << 21;
  Require(items <= kMaxItems, "a list is longer than the limit of ", kMaxItems, " items");
}

void RequireKey(const Value& value) {
  if (value.kind() == Kind::kDict || value.is_list(Flavour::kList)) value.Refuse("a key");
}

template <typename Object>
void Value::Own(Object object, size_t bytes) {
  const auto counted = std::make_shared<Counted<Object>>(std::move(object), bytes);
  object_ = std::shared_ptr<void>(counted, &counted->object);
}

template <typename Object>
Object& Value::As(Kind kind, std::string_view wanted) const {
  if (kind_ != kind) Refuse(wanted);
  return *static_cast<Object*>(object_.get());
}

void Value::Nest(const Value& inner) {
  depth_ = std::max(depth_, inner.depth_ + 1);
  Require(depth_ <= kMaxValueDepth, "a value is nested more than ", kMaxValueDepth, " deep");
}

Value::Value(MarkedText text) : kind_(Kind::kText) {
  const size_t bytes = text.footprint();
  Own(std::move(text), bytes);
}

Value::Value(std::vector<Value> items, Flavour flavour) : kind_(Kind::kList), flavour_(flavour) {
  RequireListSize(items.size());
  for (const Value& item : items) Nest(item);
  const size_t bytes = items.size() * sizeof(Value);
  Own(Sequence{std::move(items)}, bytes);
}

Value::Value(Dict dict) : kind_(Kind::kDict) {
  for (const auto& [key, value] : dict.items()) {
    Nest(key);
    Nest(value);
  }
  const size_t bytes = dict.items().size() * 4 * sizeof(Value);
  Own(std::move(dict), bytes);
}

Value::Value(Loop loop) : kind_(Kind::kLoop) {
  Nest(loop.items);
  Own(std::move(loop), 0);
}

Value Value::Undefined(const Value& name) {
  Value value;
  if (name.is_text()) value.object_ = name.object_;
  return value;
}

Value Value::Float(double number, Origin origin) {
  return {Kind::kFloat, std::bit_cast<int64_t>(number), origin};
}

Value Value::Huge(double number, std::string_view digits, Origin origin) {
  Value value = Float(number, origin);
  value.object_ = Value(digits, origin).object_;
  return value;
}

Value Value::Namespace(Dict& members) {
  Value value(Kind::kNamespace, 0, Origin::kTrusted);
  value.object_ = std::shared_ptr<void>(std::shared_ptr<void>(), &members);
  return value;
}

Value Value::Callable(Function function, const Value& held) {
  Value value(Kind::kFunction, 0, Origin::kTrusted);
  value.Nest(held);
  value.Own(std::move(function), sizeof(Value));
  return value;
}

Value Value::AsMarkup(bool is_markup) const {
  Value value = *this;
  value.is_markup_ = is_markup;
  return value;
}

bool Value::is_true() const {
  if (is_number()) return number() != 0;
  if (is_text()) return !text().empty();
  if (kind_ == Kind::kList) return flavour_ == Flavour::kGenerator || !list().empty();
  if (kind_ == Kind::kDict) return !dict().items().empty();
  return is_given();
}

const char* Value::type_name() const {
  constexpr const char* kKinds[] = {"undefined",   "none",     "a boolean", "an integer",
                                    "a float",     "a string", "a list",    "a dict",
                                    "a namespace", "a loop",   "a function"};
  constexpr const char* kFlavours[] = {"a list", "a tuple", "a range", "a view", "a generator"};
  return kind_ == Kind::kList ? kFlavours[static_cast<size_t>(flavour_)]
                              : kKinds[static_cast<size_t>(kind_)];
}

void Value::Refuse(std::string_view wanted) const {
  if (!is_defined() && object_ != nullptr) {
    const std::string_view name = static_cast<const MarkedText*>(object_.get())->bytes();
    Fail(GS_INVALID_ARGUMENT, '\'', name, "' is undefined");
  }
  Fail(GS_INVALID_ARGUMENT, "expected ", wanted, ", but found ", type_name());
}

int64_t Value::integer() const {
  if (!is_whole()) Refuse("an integer");
  return bits_;
}

double Value::number() const {
  if (!is_number()) Refuse("a number");
  return is_whole() ? static_cast<double>(bits_) : std::bit_cast<double>(bits_);
}

const MarkedText& Value::text() const { return As<MarkedText>(Kind::kText, "a string"); }
const Dict& Value::dict() const { return As<Dict>(Kind::kDict, "a dict"); }
Dict& Value::members() const { return As<Dict>(Kind::kNamespace, "a namespace"); }
const Loop& Value::loop() const { return As<Loop>(Kind::kLoop, "a loop"); }
const Value::Function& Value::function() const {
  return As<Function>(Kind::kFunction, "a function");
}

std::span<const Value> Value::list() const {
  const Sequence& sequence = As<Sequence>(Kind::kList, "a list");
  return std::span(sequence.items).subspan(sequence.consumed);
}

std::string_view Value::digits() const {
  if (kind_ != Kind::kFloat || object_ == nullptr) return {};
  return static_cast<const MarkedText*>(object_.get())->bytes();
}

void Value::Consume(size_t count) const {
  if (is_list(Flavour::kGenerator)) As<Sequence>(Kind::kList, "a list").consumed += count;
}

size_t Dict::IndexOf(std::string_view key) const {
  SpendOnCopy(key.size());
  if (!by_text_.empty()) {
    const auto found = by_text_.find(key);
    return found != by_text_.end() ? found->second : items_.size();
  }
  Spend(items_.size() / 4);
  size_t at = 0;
  while (at < items_.size() && !(items_[at].first.is_text() && items_[at].first.view() == key))
    ++at;
  return at;
}

size_t Dict::IndexOf(const Value& key) const {
  if (key.is_text()) return IndexOf(key.view());
  size_t at = 0;
  while (at < items_.size() && !Equal(items_[at].first, key)) ++at;
  return at;
}

const Value* Dict::Find(std::string_view key) const {
  const size_t at = IndexOf(key);
  return at < items_.size() ? &items_[at].second : nullptr;
}

const Value* Dict::Find(const Value& key) const {
  const size_t at = IndexOf(key);
  return at < items_.size() ? &items_[at].second : nullptr;
}

void Dict::Set(const Value& key, Value value) {
  RequireKey(key);
  if (const size_t at = IndexOf(key); at < items_.size()) {
    items_[at].second = std::move(value);
    return;
  }
  items_.emplace_back(key, std::move(value));
  constexpr size_t kFew = 16;
  if (items_.size() < kFew) return;
  for (size_t at = items_.size() == kFew ? 0 : items_.size() - 1; at < items_.size(); ++at) {
    if (items_[at].first.is_text()) by_text_[items_[at].first.view()] = at;
  }
}

void Arguments::BindInto(std::span<const std::string_view> names, std::span<Value> values) const {
  Require(positional.size() <= names.size(), "a call has ", positional.size(),
          " arguments, but takes at most ", names.size());
  std::copy(positional.begin(), positional.end(), values.begin());
  for (const auto& [name, value] : named) {
    Spend(names.size());
    const auto found = std::find(names.begin() + std::ssize(positional), names.end(), name.view());
    Require(found != names.end(), "a call takes no further argument '", name.view(), "'");
    values[static_cast<size_t>(found - names.begin())] = value;
  }
}

Arguments Arguments::From(size_t first) const {
  const auto rest = std::span(positional).subspan(std::min(first, positional.size()));
  return {{rest.begin(), rest.end()}, named};
}

bool Equal(const Value& a, const Value& b) {
  Spend(1);
  if (a.is_whole() && b.is_whole()) return a.integer() == b.integer();
  if (a.is_number() && b.is_number()) return a.number() == b.number();
  if (a.kind() != b.kind()) return false;
  if (!a.is_given() || a.identity() == b.identity()) return true;
  if (a.is_text()) {
    SpendOnCopy(std::min(a.text().size(), b.text().size()));
    return a.view() == b.view();
  }
  if (a.kind() == Kind::kDict) return EqualDicts(a.dict(), b.dict());
  return a.kind() == Kind::kList && a.flavour() != Flavour::kGenerator && b.is_list(a.flavour()) &&
         EqualLists(a.list(), b.list());
}

Value ItemsOf(const Value& value) {
  if (value.kind() == Kind::kList && value.flavour() != Flavour::kGenerator) {
    Spend(value.list().size());
    return value;
  }
  std::vector<Value> items;
  if (value.kind() == Kind::kList) {
    items.assign(value.list().begin(), value.list().end());
    value.Consume(items.size());
  } else if (value.kind() == Kind::kDict) {
    for (const auto& item : value.dict().items()) items.push_back(item.first);
  } else if (value.is_text()) {
    RequireListSize(tokenizer::CountCharacters(value.view()));
    tokenizer::ForEachCharacter(
        value.view(), [&](char32_t, Span span) { items.emplace_back(value.text().Slice(span)); });
  } else if (value.is_defined()) {
    value.Refuse("something to iterate over");
  }
  return Value(std::move(items));
}

}  // namespace gs::jinja
