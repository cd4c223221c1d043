// A copy of the keys that checkpoint.reader finds in a GGUF file.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "gearshift/draft/checkpoint.h"

namespace gs::tokenizer {

class GgufKeys {
 public:
  void Add(const gs_metadata& metadata);

  // Empty if the key is absent. One of another type is refused.
  std::span<const int64_t> Integers(const std::string& key) const;
  std::vector<double> Numbers(const std::string& key) const;
  std::vector<std::string_view> Texts(const std::string& key) const;

  std::optional<std::string_view> Text(const std::string& key) const;
  bool Flag(const std::string& key, bool otherwise) const;

 private:
  struct Entry {
    std::vector<int64_t> integers;
    std::vector<double> numbers;
    std::string texts;
    std::vector<size_t> text_ends;
  };

  const Entry& At(const std::string& key) const;

  std::map<std::string, Entry> entries_;
};

}  // namespace gs::tokenizer
