// A JSON file whose values name their own place when they are wrong.
#pragma once

#include <cstdint>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "gearshift/cpp/error.hpp"

namespace gs::hotspot {

class JsonFile;

// Borrows from its file. Asking for what a value is not throws "FILE: list[3].key: cause".
class JsonValue {
 public:
  bool is_null() const;
  bool is_list() const;
  bool is_object() const;
  bool is_text() const;
  bool Equals(double number) const;

  JsonValue Member(std::string_view key) const;
  std::optional<JsonValue> Find(std::string_view key) const;  // A null counts as absent.
  std::vector<JsonValue> Items() const;
  std::vector<std::string> Keys() const;

  const std::string& Text() const;
  int64_t Integer(int64_t least, int64_t most) const;  // 8.0 is 8.
  double Count() const;                                // From 0 to kMaxCount.

  std::string Json() const;

  // The file, and the path to this value.
  std::string Place() const;

  template <typename... Parts>
  void Require(bool condition, const Parts&... parts) const {
    if (!condition) Fail(GS_INVALID_ARGUMENT, Place(), ": ", parts...);
  }

 private:
  friend class JsonFile;
  JsonValue(const JsonFile& file, const nlohmann::json& node) : file_(&file), node_(&node) {}

  void Expect(bool condition, std::string_view what) const;

  const JsonFile* file_;
  const nlohmann::json* node_;
};

// Accepts a byte order mark, UTF-16 and comments, and refuses a key that appears twice. A syntax
// error is named as FILE:LINE:COLUMN.
class JsonFile {
 public:
  static constexpr size_t kMaxBytes = size_t{256} << 20;
  static constexpr size_t kMaxValues = size_t{1} << 25;
  static constexpr size_t kMaxDepth = 32;

  explicit JsonFile(const std::string& path);
  // For a piece of a larger file. Messages give the name in place of a path.
  JsonFile(std::string name, const std::string& text);
  JsonFile(const JsonFile&) = delete;
  JsonFile& operator=(const JsonFile&) = delete;
  ~JsonFile();

  JsonValue root() const { return {*this, *root_}; }
  const std::string& path() const { return path_; }

 private:
  std::string path_;
  std::unique_ptr<const nlohmann::json> root_;
};

// Whether a file's first bytes open a JSON object and name this key, at any depth. A comment or a
// Markdown fence may come first, so that the latter is refused as malformed JSON.
bool HeadHasJsonKey(std::string_view head, std::string_view key);

}  // namespace gs::hotspot
