#include "readers/gguf_keys.hpp"

#include "gearshift/cpp/error.hpp"
#include "unicode/utf8.hpp"

namespace gs::tokenizer {

void GgufKeys::Add(const gs_metadata& metadata) {
  Entry& entry = entries_[metadata.key] = {};
  if (metadata.integers != nullptr) {
    entry.integers.assign(metadata.integers, metadata.integers + metadata.count);
  } else if (metadata.numbers != nullptr) {
    entry.numbers.assign(metadata.numbers, metadata.numbers + metadata.count);
  } else {
    for (const gs_text_view& text : std::span(metadata.texts, metadata.count)) {
      entry.texts.append(text.text, text.bytes);
      entry.text_ends.push_back(entry.texts.size());
    }
  }
}

const GgufKeys::Entry& GgufKeys::At(const std::string& key) const {
  static const Entry kAbsent;
  const auto found = entries_.find(key);
  return found != entries_.end() ? found->second : kAbsent;
}

std::span<const int64_t> GgufKeys::Integers(const std::string& key) const {
  const Entry& entry = At(key);
  Require(entry.numbers.empty() && entry.text_ends.empty(), key, " must hold integers");
  return entry.integers;
}

std::vector<double> GgufKeys::Numbers(const std::string& key) const {
  const Entry& entry = At(key);
  Require(entry.text_ends.empty(), key, " must hold numbers");
  std::vector<double> numbers = entry.numbers;
  for (const int64_t integer : entry.integers) numbers.push_back(static_cast<double>(integer));
  return numbers;
}

std::vector<std::string_view> GgufKeys::Texts(const std::string& key) const {
  const Entry& entry = At(key);
  Require(entry.integers.empty() && entry.numbers.empty(), key, " must hold text");
  std::vector<std::string_view> texts;
  texts.reserve(entry.text_ends.size());
  size_t begin = 0;
  for (const size_t end : entry.text_ends) {
    texts.push_back(Cut(entry.texts, {begin, end}));
    begin = end;
  }
  return texts;
}

std::optional<std::string_view> GgufKeys::Text(const std::string& key) const {
  const std::vector<std::string_view> texts = Texts(key);
  if (texts.empty()) return std::nullopt;
  return texts.front();
}

bool GgufKeys::Flag(const std::string& key, bool otherwise) const {
  const std::span<const int64_t> values = Integers(key);
  return values.empty() ? otherwise : values.front() != 0;
}

}  // namespace gs::tokenizer
