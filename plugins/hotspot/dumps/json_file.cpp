// A JSON file whose values name their own place when they are wrong.
#include "dumps/json_file.hpp"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <set>
#include <utility>

#include "arrays/counts.hpp"
#include "dumps/text.hpp"

namespace gs::hotspot {
namespace {

// Checks the syntax and the limits before any tree is built.
class JsonChecker final : public nlohmann::json::json_sax_t {
 public:
  JsonChecker(std::string_view path, std::string_view text) : path_(path), text_(text) {}

  bool null() override { return CountValue(); }
  bool boolean(bool /*value*/) override { return CountValue(); }
  bool number_integer(int64_t /*value*/) override { return CountValue(); }
  bool number_unsigned(uint64_t /*value*/) override { return CountValue(); }
  bool number_float(double /*value*/, const std::string& /*text*/) override { return CountValue(); }
  bool string(std::string& /*value*/) override { return CountValue(); }
  bool binary(binary_t& /*value*/) override { return CountValue(); }
  bool start_object(size_t /*size*/) override { return Open(); }
  bool end_object() override { return Close(); }
  bool start_array(size_t /*size*/) override { return Open(); }
  bool end_array() override { return Close(); }

  bool key(std::string& name) override {
    if (!open_keys_.back().insert(name).second) {
      Fail(GS_INVALID_ARGUMENT, path_, ": the key ", Excerpt(name), " appears twice in one object");
    }
    return true;
  }

  bool parse_error(size_t bytes_read, const std::string& /*token*/,
                   const nlohmann::json::exception& error) override {
    const std::string_view before =
        text_.substr(0, std::clamp<size_t>(bytes_read, 1, text_.size()) - 1);
    // The library's message opens with its own name for the error, and may quote a huge token.
    std::string cause = error.what();
    const size_t dash = cause.find(" - ");
    cause.erase(0, dash != std::string::npos ? dash + 3 : cause.find("] ") + 2);
    cause = cause.substr(0, std::min(cause.find("; last read"), cause.find(" parsing '")));
    const std::string_view rest = text_.substr(before.size());
    if (!rest.starts_with('\n')) cause += ", at " + Excerpt(rest.substr(0, rest.find('\n')));
    Fail(GS_INVALID_ARGUMENT, path_, ':', std::ranges::count(before, '\n') + 1, ':',
         before.size() - before.rfind('\n'), ": malformed JSON: ", cause);
  }

 private:
  bool CountValue() {
    Require(++values_ <= JsonFile::kMaxValues, path_, ": a JSON file may hold at most ",
            JsonFile::kMaxValues, " values");
    return true;
  }
  bool Open() {
    Require(open_keys_.size() < JsonFile::kMaxDepth, path_, ": JSON values may nest at most ",
            JsonFile::kMaxDepth, " levels");
    open_keys_.emplace_back();
    return CountValue();
  }
  bool Close() {
    open_keys_.pop_back();
    return true;
  }

  std::string_view path_;
  std::string_view text_;
  std::vector<std::set<std::string>> open_keys_;
  size_t values_ = 0;
};

// Only a failure pays for knowing where a value lies.
std::optional<std::string> JsonPath(const nlohmann::json& from, const nlohmann::json* target) {
  if (&from == target) return "";
  if (!from.is_structured()) return std::nullopt;
  size_t index = 0;
  for (auto child = from.begin(); child != from.end(); ++child, ++index) {
    if (const std::optional<std::string> rest = JsonPath(*child, target)) {
      return from.is_array() ? StrCat('[', index, ']', *rest) : StrCat('.', child.key(), *rest);
    }
  }
  return std::nullopt;
}

std::string DescribeJson(const nlohmann::json& value) {
  if (value.is_string()) return "the text " + Excerpt(value.get_ref<const std::string&>());
  if (value.is_structured()) return value.is_array() ? "a list" : "an object";
  return value.dump();
}

}  // namespace

bool JsonValue::is_null() const { return node_->is_null(); }
bool JsonValue::is_list() const { return node_->is_array(); }
bool JsonValue::is_object() const { return node_->is_object(); }
bool JsonValue::is_text() const { return node_->is_string(); }
bool JsonValue::Equals(double number) const { return *node_ == number; }
std::string JsonValue::Json() const { return node_->dump(); }

JsonValue JsonValue::Member(std::string_view key) const {
  Expect(is_object(), "an object");
  const auto found = node_->find(key);
  Require(found != node_->end(), "the key \"", key, "\" is missing");
  return {*file_, *found};
}

std::optional<JsonValue> JsonValue::Find(std::string_view key) const {
  Expect(is_object(), "an object");
  const auto found = node_->find(key);
  if (found == node_->end() || found->is_null()) return std::nullopt;
  return JsonValue(*file_, *found);
}

std::vector<JsonValue> JsonValue::Items() const {
  Expect(is_list(), "a list");
  std::vector<JsonValue> items;
  items.reserve(node_->size());
  for (const nlohmann::json& item : *node_) items.push_back({*file_, item});
  return items;
}

std::vector<std::string> JsonValue::Keys() const {
  Expect(is_object(), "an object");
  std::vector<std::string> keys;
  for (const auto& member : node_->items()) keys.push_back(member.key());
  return keys;
}

const std::string& JsonValue::Text() const {
  Expect(node_->is_string(), "a text");
  return node_->get_ref<const std::string&>();
}

int64_t JsonValue::Integer(int64_t least, int64_t most) const {
  const auto value = node_->is_number() ? node_->get<long double>() : NAN;
  if (value != std::floor(value) || value < least || value > most) {
    Expect(false, StrCat("a whole number from ", least, " to ", most));
  }
  return static_cast<int64_t>(value);
}

double JsonValue::Count() const {
  Expect(node_->is_number(), "a count");
  const auto value = node_->get<long double>();
  Expect(value >= 0, "a count that is not negative");
  Expect(value <= kMaxCount, "a count of at most 2^53");
  return std::abs(static_cast<double>(value));
}

std::string JsonValue::Place() const {
  const std::string path = JsonPath(*file_->root().node_, node_).value_or("");
  if (path.empty()) return file_->path();
  return StrCat(file_->path(), ": ", path.substr(path.starts_with('.') ? 1 : 0));
}

void JsonValue::Expect(bool condition, std::string_view what) const {
  if (!condition) Require(false, "expected ", what, ", but found ", DescribeJson(*node_));
}

JsonFile::JsonFile(const std::string& path) : JsonFile(path, ReadText(path, kMaxBytes)) {}

JsonFile::JsonFile(std::string name, const std::string& text) : path_(std::move(name)) {
  JsonChecker checker(path_, text);
  nlohmann::json::sax_parse(text, &checker, nlohmann::json::input_format_t::json, /*strict=*/true,
                            /*ignore_comments=*/true);
  root_ = std::make_unique<nlohmann::json>(
      nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/true, /*ignore_comments=*/true));
}

JsonFile::~JsonFile() = default;

bool HeadHasJsonKey(std::string_view head, std::string_view key) {
  const std::string text = DecodeHead(head);
  const size_t first = text.find_first_not_of(" \t\r\n");
  return first != std::string::npos && std::string_view("{/`").find(text[first]) != text.npos &&
         text.find(StrCat('"', key, '"')) != std::string::npos;
}

}  // namespace gs::hotspot
