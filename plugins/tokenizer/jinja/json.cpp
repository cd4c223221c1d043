#include "jinja/json.hpp"

#include <nlohmann/json.hpp>

#include "gearshift/cpp/error.hpp"
#include "jinja/budget.hpp"

namespace gs::jinja {
namespace {

// Takes the parser's events, whose names it must keep.
class ValueBuilder {
 public:
  ValueBuilder(Origin origin, bool builds) : origin_(origin), builds_(builds) {}

  bool null() { return Add(Value::None()); }
  bool boolean(bool truth) { return Add(Value::Boolean(truth, origin_)); }
  bool number_integer(int64_t number) { return Add(Value::Integer(number, origin_)); }
  bool number_unsigned(uint64_t number) {
    if (number <= INT64_MAX) return number_integer(static_cast<int64_t>(number));
    return number_float(static_cast<double>(number), std::to_string(number));
  }
  bool number_float(double number, const std::string& spelled) {
    const bool is_whole = spelled.find_first_not_of("-0123456789") == std::string::npos;
    return Add(is_whole ? Value::Huge(number, spelled, origin_) : Value::Float(number, origin_));
  }
  bool string(const std::string& text) { return Add(Value(text, origin_)); }
  bool key(const std::string& text) { return string(text); }
  static bool binary(const nlohmann::json::binary_t&) { return false; }

  bool start_array(size_t) {
    Require(open_.size() <= kMaxValueDepth, "it is nested more than ", kMaxValueDepth, " deep");
    open_.emplace_back();
    return true;
  }
  bool end_array() { return Add(Value(Close())); }

  bool start_object(size_t size) { return start_array(size); }
  bool end_object() {
    const std::vector<Value> members = Close();
    Dict dict;
    for (size_t at = 0; at < members.size(); at += 2) dict.Set(members[at], members[at + 1]);
    return Add(Value(std::move(dict)));
  }

  static bool parse_error(size_t, const std::string&, const nlohmann::json::exception& error) {
    // The library's code goes before the message, and after it may come text that is not UTF-8.
    std::string_view message = error.what();
    message.remove_prefix(message.find(' ') + 1);
    Fail(GS_INVALID_ARGUMENT, "it is not JSON: ", message.substr(0, message.find("; last read")));
  }

  std::vector<Value> Close() {
    std::vector<Value> items = std::move(open_.back());
    open_.pop_back();
    return items;
  }

 private:
  bool Add(Value value) {
    Spend(8);
    RequireListSize(open_.back().size());
    if (builds_) open_.back().push_back(std::move(value));
    return true;
  }

  Origin origin_;
  bool builds_;
  std::vector<std::vector<Value>> open_{1};  // The root, then each open list or object.
};

}  // namespace

Value ParseJson(std::string_view json, Origin origin) {
  tokenizer::RequireTextSize(json.size());
  ValueBuilder builder(origin, true);
  nlohmann::json::sax_parse(json, &builder);
  return builder.Close().at(0);
}

void RequireJson(std::string_view json) {
  ValueBuilder builder(Origin::kTrusted, false);
  nlohmann::json::sax_parse(json, &builder);
}

}  // namespace gs::jinja
