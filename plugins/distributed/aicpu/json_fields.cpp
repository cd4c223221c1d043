// Reads a JSON document's values, with errors that name the key.
#include "aicpu/json_fields.hpp"

#include "aicpu/word_text.hpp"

namespace gs::distributed {
namespace {

constexpr int kMaxJsonLevels = 16;
constexpr size_t kMaxJsonKeys = 10000;
constexpr size_t kMaxShownBytes = 40;

}  // namespace

Json ParseTaskJson(std::string_view text) {
  size_t keys = 0;
  const auto within_limits = [&keys](int depth, Json::parse_event_t event, const Json&) {
    if (event == Json::parse_event_t::key || event == Json::parse_event_t::object_start) ++keys;
    Require(depth <= kMaxJsonLevels, "bad_json: more than ", kMaxJsonLevels, " levels");
    Require(keys <= kMaxJsonKeys, "bad_json: more than ", kMaxJsonKeys, " keys and objects");
    return true;
  };
  try {
    return Json::parse(text, within_limits);
  } catch (const Json::exception& error) {
    // The library's messages open with an id in brackets.
    const std::string_view message = error.what();
    Fail(GS_INVALID_ARGUMENT, "bad_json:", message.substr(message.find(']') + 1, 200));
  }
}

bool Field::Has(const char* key) const {
  return value_->contains(key) && !value_->at(key).is_null();
}

Field Field::operator[](const char* key) const {
  if (!value_->is_object()) Reject("an object");
  const std::string path = path_.empty() ? key : StrCat(path_, '.', key);
  Require(Has(key), "bad_json: ", path, " is missing");
  return Field(value_->at(key), path);
}

std::vector<Field> Field::Items() const {
  if (!value_->is_array()) Reject("a list");
  std::vector<Field> items;
  for (const Json& item : *value_) items.emplace_back(item, StrCat(path_, '[', items.size(), ']'));
  return items;
}

bool Field::Flag() const {
  if (value_->is_boolean()) return value_->get<bool>();
  if (!value_->is_number_integer()) Reject("true or false");
  return Bits() != 0;
}

int32_t Field::Word() const {
  const std::optional<uint64_t> bits = Bits();
  const std::optional<int32_t> word = bits ? WordOfBits(*bits) : std::nullopt;
  if (!word) Reject("a whole number of 32 bits");
  return *word;
}

uint64_t Field::Unsigned() const {
  const std::optional<uint64_t> bits = Bits();
  if (!bits || !std::in_range<int64_t>(*bits)) Reject("a whole number from 0 to 2^63 - 1");
  return *bits;
}

std::vector<int32_t> Field::Words() const {
  std::vector<int32_t> words;
  for (const Field& item : Items()) words.push_back(item.Word());
  return words;
}

std::vector<uint64_t> Field::LongWords() const {
  std::vector<uint64_t> values;
  for (const Field& item : Items()) {
    const std::optional<uint64_t> bits = item.Bits();
    if (!bits) item.Reject("a whole number of 64 bits");
    values.push_back(*bits);
  }
  return values;
}

void Field::Reject(std::string_view expected) const {
  const std::string text = value_->dump(-1, ' ', /*ensure_ascii=*/true);
  Fail(GS_INVALID_ARGUMENT, "bad_json: ", path_.empty() ? "the document" : path_, " is ",
       text.substr(0, kMaxShownBytes), text.size() > kMaxShownBytes ? "..." : "", ", must be ",
       expected);
}

std::optional<uint64_t> Field::Bits() const {
  if (value_->is_number_integer()) return value_->get<uint64_t>();
  if (value_->is_string()) return ParseBits(value_->get_ref<const std::string&>(), Base::kDecimal);
  return std::nullopt;
}

}  // namespace gs::distributed
