// Turns a JSON schema into a grammar. Every text of the grammar satisfies the schema. Some values
// that would are left out, so that a model cannot ramble: other orders of properties, properties
// beside the named ones, and long runs of spaces or digits.
#include "schema/compiler.hpp"

#include <map>

#include "gearshift/cpp/error.hpp"
#include "schema/keywords.hpp"
#include "schema/numbers.hpp"
#include "schema/pattern.hpp"
#include "schema/schema.hpp"

namespace gs::text {
namespace {

constexpr size_t kMaxIndent = 40;
constexpr size_t kMaxValueDepth = 256;
constexpr size_t kMaxExclusiveAlternatives = 128;
constexpr size_t kMaxReadBytes = size_t{32} << 20;  // Joins can read one part many times.
constexpr std::string_view kAnyNumber = R"(^-?(0|[1-9]\d{0,17})(\.\d{1,17})?([eE][+-]?\d\d?)?$)";

class SchemaCompiler {
 public:
  using Node = Grammar::Node;
  static constexpr Node kEnd = Grammar::kEnd;

  SchemaCompiler(const Schema& root, Grammar& grammar)
      : root_(root), grammar_(grammar), characters_(grammar), space_(grammar.NewNode()) {
    grammar_.Link(space_, kEnd);
    grammar_.Link(grammar_.AfterText(space_, " "), kEnd);
    Node line = grammar_.AfterText(space_, "\n");
    for (size_t indent = 0; indent <= kMaxIndent; ++indent, line = grammar_.AfterText(line, " ")) {
      grammar_.Link(line, kEnd);
    }
  }

  Node Compile() {
    try {
      const Node rule = RuleOf(root_, "");
      while (!unwritten_.empty()) {
        const Unwritten next = std::move(unwritten_.back());
        unwritten_.pop_back();
        place_ = next.place;
        Write(next.rule, next.constraints, 0);
      }
      return rule;
    } catch (const Error& error) {
      Fail(error.code(), "the schema, at ", Schema("#" + place_).dump(), ": ", error.what());
    }
  }

 private:
  struct Unwritten {
    Node rule;
    Schema constraints;
    std::string place;
  };

  // Equal constraints share a rule, which is what lets a schema refer to itself.
  Node RuleOf(const Schema& schema, const std::string& step) {
    const std::string parent = std::exchange(place_, place_ + step);
    Schema constraints = ConstraintsOf(schema);
    Node& rule = rules_[Read(constraints)];
    if (rule == kEnd) {
      rule = grammar_.NewNode();
      unwritten_.push_back({rule, std::move(constraints), place_});
    }
    place_ = parent;
    return rule;
  }

  std::string Read(const Schema& schema) {
    std::string text = schema.dump();
    read_bytes_ += text.size() + place_.size();
    RequireSupport(read_bytes_ <= kMaxReadBytes, "it grows too large once its parts are joined");
    return text;
  }

  Schema Referred(const std::string& reference) {
    RequireSupport(reference.starts_with('#'), "$ref must lead into the same schema");
    try {
      const Schema& target = root_.at(Schema::json_pointer(reference.substr(1)));
      Read(target);
      return ConstraintsOf(target);
    } catch (const Schema::exception&) {
      Fail(GS_INVALID_ARGUMENT, "$ref leads to ", Schema(reference).dump(), ", which is not there");
    }
  }

  static Schema Taken(Schema& constraints, const char* keyword) {
    Schema value = std::move(constraints[keyword]);
    constraints.erase(keyword);
    return value;
  }

  // Without "$ref" and "allOf".
  Schema Flattened(Schema constraints, size_t depth) {
    RequireSupport(depth <= kMaxValueDepth, "it refers to itself before any value begins");
    if (constraints.contains("$ref")) {
      const Schema referred = Referred(Taken(constraints, "$ref").get<std::string>());
      constraints = Joined(std::move(constraints), Flattened(referred, depth + 1));
    }
    if (!constraints.contains("allOf")) return constraints;
    for (const Schema& part : Taken(constraints, "allOf")) {
      constraints = Joined(std::move(constraints), Flattened(ConstraintsOf(part), depth + 1));
    }
    return constraints;
  }

  void Write(Node rule, const Schema& given, size_t depth) {
    if (given.contains("$ref")) place_ = given["$ref"].get<std::string>().erase(0, 1);
    const Schema constraints = Flattened(given, depth);
    for (const char* keyword : {"anyOf", "oneOf"}) {
      if (constraints.contains(keyword))
        return WriteAlternatives(rule, constraints, keyword, depth);
    }
    if (const Schema values = ListedValues(constraints); !values.is_null()) {
      return WriteListed(rule, values);
    }
    const unsigned types = WantedTypes(constraints);
    if ((types & kNullType) != 0) WriteListed(rule, Schema::array({nullptr}));
    if ((types & kBooleanType) != 0) WriteListed(rule, Schema::array({true, false}));
    if ((types & kIntegerType) != 0) WriteNumber(rule, constraints, (types & kFractionType) == 0);
    if ((types & kStringType) != 0) WriteString(rule, constraints);
    if ((types & kArrayType) != 0) WriteArray(rule, constraints);
    if ((types & kObjectType) != 0) WriteObject(rule, constraints);
  }

  void WriteAlternatives(Node rule, Schema common, const char* keyword, size_t depth) {
    const Schema alternatives = Taken(common, keyword);
    const bool is_exclusive = keyword == std::string_view("oneOf");
    RequireSupport(!is_exclusive || alternatives.size() <= kMaxExclusiveAlternatives,
                   "oneOf has more than ", kMaxExclusiveAlternatives, " alternatives");
    const std::string parent = place_;
    std::vector<Schema> earlier;
    for (size_t i = 0; i < alternatives.size(); ++i) {
      const std::string step = StrCat('/', keyword, '/', i);
      if (common.empty() && !is_exclusive) {
        grammar_.Call(rule, RuleOf(alternatives[i], step), kEnd);
        continue;
      }
      place_ += step;
      Schema joined = Joined(common, Flattened(ConstraintsOf(alternatives[i]), depth + 1));
      Read(joined);
      for (const Schema& other : earlier) {
        Read(other);
        RequireSupport(AreDisjoint(joined, other),
                       "oneOf needs alternatives that differ in type, or in a required constant");
      }
      Write(rule, joined, depth + 1);
      if (is_exclusive) earlier.push_back(std::move(joined));
      place_ = parent;
    }
  }

  // As a tree of their texts, so that a long list is not so many alternatives.
  void WriteListed(Node rule, const Schema& values) {
    std::map<std::pair<Node, char>, Node> branches;
    for (const Schema& value : values) {
      Node node = rule;
      for (const char byte : value.dump()) {
        Node& next = branches[{node, byte}];
        if (next == kEnd) next = grammar_.AfterText(node, {&byte, 1});
        node = next;
      }
      grammar_.Link(node, kEnd);
    }
  }

  void WriteNumber(Node rule, const Schema& constraints, bool only_integers) {
    constexpr long double kNone = NumberRange::kNone;
    const NumberRange range{.least = constraints.value("minimum", -kNone),
                            .above = constraints.value("exclusiveMinimum", -kNone),
                            .most = constraints.value("maximum", kNone),
                            .below = constraints.value("exclusiveMaximum", kNone)};
    if (only_integers || range.is_bounded()) {
      return AddNumbers(grammar_, rule, kEnd, range, only_integers);
    }
    grammar_.Call(rule, PatternRule(grammar_, characters_, kAnyNumber), kEnd);
  }

  // A most that no output could reach is none, which spares a state for each count.
  static Lengths LengthsOf(const Schema& constraints, const char* least, const char* most) {
    constexpr double kBeyondReach = 1 << 30;
    const auto count = [&](const char* keyword, double fallback) {
      return std::min(constraints.value(keyword, fallback), kBeyondReach);
    };
    const double limit = count(most, kBeyondReach);
    return {static_cast<size_t>(count(least, 0)),
            limit < kBeyondReach ? static_cast<size_t>(limit) : kAnyLength};
  }

  void WriteString(Node rule, const Schema& constraints) {
    const std::string of_format(PatternOfFormat(constraints.value("format", "")));
    const Node inside = PatternRule(grammar_, characters_, constraints.value("pattern", of_format),
                                    LengthsOf(constraints, "minLength", "maxLength"));
    const Node end = grammar_.AfterCall(grammar_.AfterText(rule, "\""), inside);
    grammar_.Bytes(end, '"', '"', kEnd);
  }

  Node AfterMark(Node from, std::string_view mark) {
    return grammar_.AfterCall(grammar_.AfterText(from, mark), space_);
  }
  void Close(Node from, char mark) {
    grammar_.Bytes(grammar_.AfterCall(from, space_), mark, mark, kEnd);
  }

  void WriteArray(Node rule, const Schema& constraints) {
    const auto [least, most] = LengthsOf(constraints, "minItems", "maxItems");
    const Schema prefix = constraints.value("prefixItems", Schema::array());
    const Node other_item = RuleOf(constraints.value("items", Schema(true)), "/items");
    Node node = grammar_.AfterText(rule, "[");
    for (size_t count = 0; count <= most; ++count) {
      if (count >= least) Close(node, ']');
      const Node before = count == 0 ? grammar_.AfterCall(node, space_) : AfterMark(node, ",");
      if (most == kAnyLength && count >= std::max({least, prefix.size(), size_t{1}})) {
        return grammar_.Call(before, other_item, node);
      }
      node = grammar_.AfterCall(before, count < prefix.size()
                                            ? RuleOf(prefix[count], StrCat("/prefixItems/", count))
                                            : other_item);
    }
  }

  // Two ways run side by side: one on which no property has been written yet, and one after some.
  void WriteObject(Node rule, const Schema& constraints) {
    const Schema additional = constraints.value("additionalProperties", Schema(true));
    Schema properties = constraints.value("properties", Schema::object());
    std::map<std::string, bool> is_required;
    for (const Schema& name : constraints.value("required", Schema::array())) {
      const auto& key = name.get_ref<const std::string&>();
      is_required[key] = true;
      if (properties.contains(key)) continue;
      Read(additional);
      properties[key] = additional;
    }
    Node none = grammar_.AfterText(rule, "{");
    Node some = grammar_.NewNode();
    const auto next_key = [&] {
      const Node key = AfterMark(some, ",");
      grammar_.Call(none, space_, key);
      return key;
    };
    for (auto each = properties.begin(); each != properties.end(); ++each) {
      const Node colon = grammar_.AfterText(next_key(), Schema(each.key()).dump());
      const Node after =
          grammar_.AfterCall(AfterMark(colon, ":"), RuleOf(*each, "/properties/" + each.key()));
      if (is_required[each.key()]) {
        none = grammar_.NewNode();
      } else {
        grammar_.Link(some, after);
      }
      some = after;
    }
    if (properties.empty()) {
      const Node colon = grammar_.AfterCall(next_key(), RuleOf({{"type", "string"}}, ""));
      grammar_.Call(AfterMark(colon, ":"), RuleOf(additional, "/additionalProperties"), some);
    }
    Close(none, '}');
    Close(some, '}');
  }

  const Schema& root_;
  Grammar& grammar_;
  CharacterRules characters_;
  Node space_;
  std::map<std::string, Node> rules_;
  std::vector<Unwritten> unwritten_;
  std::string place_;  // Of the part at hand, for a refusal.
  size_t read_bytes_ = 0;
};

}  // namespace

Grammar::Node AddSchema(Grammar& grammar, std::string_view json) {
  const Schema root = ParseSchema(json);
  return SchemaCompiler(root, grammar).Compile();
}

std::shared_ptr<const Grammar> CompileSchema(std::string_view json) {
  const auto grammar = std::make_shared<Grammar>();
  grammar->Call(Grammar::kRoot, AddSchema(*grammar, json), Grammar::kEnd);
  grammar->DropDeadEnds();
  Require(!grammar->EdgesOf(Grammar::kRoot).empty(), "the schema allows no value");
  return grammar;
}

}  // namespace gs::text
