// A template's values, which behave as Python's do. All but a namespace are immutable and shared.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "unicode/marked_text.hpp"

namespace gs::jinja {

using tokenizer::MarkedText;
using tokenizer::Origin;
using tokenizer::Span;

inline constexpr int kMaxValueDepth = 128;
void RequireListSize(size_t items);

enum class Kind : uint8_t {
  kUndefined,
  kNone,
  kBoolean,
  kInteger,
  kFloat,
  kText,
  kList,
  kDict,
  kNamespace,
  kLoop,
  kFunction
};

// What else Python has that is iterated as a list is.
enum class Flavour : uint8_t { kList, kTuple, kRange, kView, kGenerator };

class Dict;
struct Arguments;
struct Loop;

class Value {
 public:
  using Function = std::function<Value(const Arguments&)>;

  Value() = default;
  explicit Value(MarkedText text);
  Value(std::string_view text, Origin origin) : Value(MarkedText(text, origin)) {}
  explicit Value(std::vector<Value> items, Flavour flavour = Flavour::kList);
  explicit Value(Dict dict);
  explicit Value(Loop loop);

  // `name` is a text, for the message if the value is used.
  static Value Undefined(const Value& name);
  static Value None() { return {Kind::kNone, 0, Origin::kTrusted}; }
  static Value Boolean(bool truth, Origin origin = Origin::kTrusted) {
    return {Kind::kBoolean, truth ? 1 : 0, origin};
  }
  static Value Integer(int64_t number, Origin origin = Origin::kTrusted) {
    return {Kind::kInteger, number, origin};
  }
  static Value Float(double number, Origin origin = Origin::kTrusted);
  // An integer beyond 64 bits. It is printed by its digits, and counts as a float.
  static Value Huge(double number, std::string_view digits, Origin origin);
  // `members` must outlive every copy, so a namespace that holds itself leaks nothing.
  static Value Namespace(Dict& members);
  // `held` is the value that the function keeps, if any.
  static Value Callable(Function function, const Value& held);
  static Value Callable(Function function) { return Callable(std::move(function), {}); }

  // What the filter `safe` makes. Text that is added to it gets escaped for HTML.
  Value AsMarkup(bool is_markup = true) const;
  bool is_markup() const { return is_markup_; }

  Kind kind() const { return kind_; }
  bool is_defined() const { return kind_ != Kind::kUndefined; }
  bool is_given() const { return is_defined() && kind_ != Kind::kNone; }
  bool is_text() const { return kind_ == Kind::kText; }
  bool is_whole() const { return kind_ == Kind::kInteger || kind_ == Kind::kBoolean; }
  bool is_number() const { return is_whole() || kind_ == Kind::kFloat; }
  bool is_list(Flavour flavour) const { return kind_ == Kind::kList && flavour_ == flavour; }
  bool is_true() const;
  Flavour flavour() const { return flavour_; }
  Origin origin() const { return origin_; }  // Of a number.
  const char* type_name() const;
  const void* identity() const { return object_.get(); }

  // Each refuses a value of another kind.
  int64_t integer() const;
  double number() const;
  const MarkedText& text() const;
  std::string_view view() const { return text().bytes(); }
  std::span<const Value> list() const;  // Of a generator, what is left.
  const Dict& dict() const;
  Dict& members() const;
  const Loop& loop() const;
  const Function& function() const;

  // Empty unless it is Huge.
  std::string_view digits() const;

  // Uses up the first items of a generator.
  void Consume(size_t count) const;

  // Says that it is undefined, or else that `wanted` was expected.
  [[noreturn]] void Refuse(std::string_view wanted) const;

 private:
  Value(Kind kind, int64_t bits, Origin origin) : kind_(kind), origin_(origin), bits_(bits) {}

  template <typename Object>
  void Own(Object object, size_t bytes);
  template <typename Object>
  Object& As(Kind kind, std::string_view wanted) const;
  void Nest(const Value& inner);

  Kind kind_ = Kind::kUndefined;
  Flavour flavour_ = Flavour::kList;
  Origin origin_ = Origin::kTrusted;
  bool is_markup_ = false;
  int depth_ = 0;  // Bounds every recursion over values, that of destructors too.
  int64_t bits_ = 0;
  std::shared_ptr<void> object_;
};

// In the order of insertion.
class Dict {
 public:
  void Set(const Value& key, Value value);
  const Value* Find(const Value& key) const;
  const Value* Find(std::string_view key) const;
  const std::vector<std::pair<Value, Value>>& items() const { return items_; }

 private:
  size_t IndexOf(const Value& key) const;
  size_t IndexOf(std::string_view key) const;

  std::vector<std::pair<Value, Value>> items_;
  std::unordered_map<std::string_view, size_t> by_text_;  // Empty while the items are few.
};

struct Loop {
  Value items;
  size_t index = 0;
};

struct Arguments {
  // One value for each of the parameters, undefined where none was given.
  template <size_t kCount>
  std::array<Value, kCount> Bind(const std::string_view (&names)[kCount]) const {
    std::array<Value, kCount> values;
    BindInto(names, values);
    return values;
  }
  Value Only(std::string_view name) const { return Bind({name})[0]; }
  void RequireNone() const { BindInto({}, {}); }
  void BindInto(std::span<const std::string_view> names, std::span<Value> values) const;

  // Without the first positional ones.
  Arguments From(size_t first) const;

  std::vector<Value> positional;
  std::vector<std::pair<Value, Value>> named = {};
};

// Refuses what Python cannot hash.
void RequireKey(const Value& value);

bool Equal(const Value& a, const Value& b);

// A list of what a loop over the value meets. It uses up a generator.
Value ItemsOf(const Value& value);

}  // namespace gs::jinja
