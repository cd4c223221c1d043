// Lengths, attributes, items and slices.
#include <algorithm>

#include "gearshift/cpp/error.hpp"
#include "jinja/budget.hpp"
#include "jinja/library.hpp"
#include "jinja/operators.hpp"

namespace gs::jinja {
namespace {

bool TakesIndex(const Value& value) {
  return value.is_text() || (value.kind() == Kind::kList && value.flavour() != Flavour::kView &&
                             value.flavour() != Flavour::kGenerator);
}

Value LoopAttribute(const Value& value, const Value& key) {
  const std::string_view name = key.view();
  const std::span<const Value> items = value.loop().items.list();
  const size_t at = value.loop().index;
  const auto count = [](size_t number) { return Value::Integer(static_cast<int64_t>(number)); };
  if (name == "index0") return count(at);
  if (name == "index") return count(at + 1);
  if (name == "first") return Value::Boolean(at == 0);
  if (name == "last") return Value::Boolean(at + 1 == items.size());
  if (name == "length") return count(items.size());
  if (name == "revindex") return count(items.size() - at);
  if (name == "revindex0") return count(items.size() - at - 1);
  if (name == "depth") return count(1);
  if (name == "depth0") return count(0);
  if (name == "previtem" && at > 0) return items[at - 1];
  if (name == "nextitem" && at + 1 < items.size()) return items[at + 1];
  if (name != "cycle") return Value::Undefined(key);
  return Value::Callable([at](const Arguments& given) {
    Require(!given.positional.empty(), "loop.cycle has nothing to cycle through");
    return given.positional[at % given.positional.size()];
  });
}

// Python counts a string's positions in characters. `at` may be its length.
size_t OffsetOfCharacter(std::string_view text, size_t at) {
  size_t offset = 0;
  for (; at > 0; --at) offset += tokenizer::CharacterAt(text, offset).bytes;
  Spend(offset / 16);
  return offset;
}

Value CharactersOf(const Value& text, size_t begin, size_t end) {
  const size_t offset = OffsetOfCharacter(text.view(), begin);
  const size_t bytes = OffsetOfCharacter(text.view().substr(offset), end - begin);
  return Value(text.text().Slice({offset, offset + bytes}));
}

}  // namespace

size_t LengthOf(const Value& value) {
  if (!value.is_defined()) return 0;
  if (value.kind() == Kind::kDict) return value.dict().items().size();
  if (value.is_text()) {
    Spend(value.text().size() / 16);
    return tokenizer::CountCharacters(value.view());
  }
  if (value.kind() != Kind::kList || value.is_list(Flavour::kGenerator)) {
    value.Refuse("something that has a length");
  }
  return value.list().size();
}

Value AttributeOf(const Value& value, const Value& name) {
  if (!value.is_defined()) value.Refuse(StrCat("something that has '", name.view(), "'"));
  if (value.kind() == Kind::kLoop) return LoopAttribute(value, name);
  if (const Filter method = FindMethod(value, name.view()); method != nullptr) {
    return Value::Callable([method, value](const Arguments& given) { return method(value, given); },
                           value);
  }
  const Value* found = nullptr;
  if (value.kind() == Kind::kDict) found = value.dict().Find(name.view());
  if (value.kind() == Kind::kNamespace) found = value.members().Find(name.view());
  return found != nullptr ? *found : Value::Undefined(name);
}

Value ItemOf(const Value& value, const Value& key) {
  if (value.kind() == Kind::kDict) {
    if (const Value* found = value.dict().Find(key); found != nullptr) return *found;
  }
  if (key.is_text()) return AttributeOf(value, key);
  if (!value.is_defined()) value.Refuse("something that has items");
  if (!key.is_whole() || !TakesIndex(value)) return {};
  const auto length = static_cast<int64_t>(LengthOf(value));
  if (key.integer() < -length || key.integer() >= length) return {};
  const auto at = static_cast<size_t>(key.integer() + (key.integer() < 0 ? length : 0));
  return value.is_text() ? CharactersOf(value, at, at + 1) : value.list()[at];
}

Value SliceOf(const Value& value, const Value& start, const Value& stop, const Value& step) {
  if (!TakesIndex(value)) value.Refuse("a string or a list to slice");
  const auto length = static_cast<int64_t>(LengthOf(value));
  const int64_t stride =
      step.kind() == Kind::kNone ? 1 : std::clamp(step.integer(), -length - 1, length + 1);
  Require(stride != 0, "a slice has a step of zero");
  const int64_t lowest = stride > 0 ? 0 : -1;
  const int64_t highest = lowest + length;
  const auto position = [&](const Value& bound, int64_t otherwise) {
    if (bound.kind() == Kind::kNone) return otherwise;
    return std::clamp(bound.integer() + (bound.integer() < 0 ? length : 0), lowest, highest);
  };
  const int64_t begin = position(start, stride > 0 ? lowest : highest);
  const int64_t end = position(stop, stride > 0 ? highest : lowest);
  if (value.is_text() && stride == 1) {
    return CharactersOf(value, static_cast<size_t>(begin),
                        static_cast<size_t>(std::max(begin, end)));
  }

  const Value all = value.is_text() ? ItemsOf(value) : value;
  std::vector<Value> items;
  for (int64_t at = begin; stride > 0 ? at < end : at > end; at += stride) {
    items.push_back(all.list()[static_cast<size_t>(at)]);
  }
  if (!value.is_text()) return Value(std::move(items), value.flavour());
  MarkedText text;
  for (const Value& character : items) text.Append(character.text());
  return Value(std::move(text));
}

}  // namespace gs::jinja
