// Reads a JSON document's values, with errors that name the key.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "gearshift/io/step_output.hpp"

namespace gs::distributed {

// Refuses a document that is nested too deeply or has too many keys.
Json ParseTaskJson(std::string_view text);

// A value and the path that leads to it. A number may be written as a string, such as "0x10f".
class Field {
 public:
  explicit Field(const Json& value, std::string path = "")
      : value_(&value), path_(std::move(path)) {}

  // A null counts as absent.
  bool Has(const char* key) const;
  Field operator[](const char* key) const;
  std::vector<Field> Items() const;
  const std::string& path() const { return path_; }

  bool Flag() const;
  int32_t Word() const;
  uint64_t Unsigned() const;
  std::vector<int32_t> Words() const;
  std::vector<uint64_t> LongWords() const;  // Of 64 bits each, written signed or unsigned.

  [[noreturn]] void Reject(std::string_view expected) const;

 private:
  std::optional<uint64_t> Bits() const;

  const Json* value_;
  std::string path_;
};

}  // namespace gs::distributed
