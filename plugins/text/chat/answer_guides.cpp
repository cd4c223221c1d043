#include "chat/answer_guides.hpp"

#include <algorithm>

#include "chat/markup.hpp"
#include "engine/json_checks.hpp"
#include "schema/compiler.hpp"

namespace gs::text {
namespace {

// To a grammar, a special token is its spelling after a byte that UTF-8 never has. So no string of
// JSON can hold one.
constexpr std::string_view kSpecialMark = "\xFF";

constexpr size_t kMostBlanks = 3;
constexpr size_t kMostKeptBytes = size_t{16} << 20;
constexpr size_t kBytesOfNode = 64;

// All that a grammar depends on, beside the dialect.
struct AnswerForm {
  std::string Key() const {
    std::string key = StrCat(static_cast<int>(thought), +must_call, +may_call_several, schema);
    for (const Tool& tool : tools) key += JsonText(Json::array({tool.name, tool.parameters}));
    return key;
  }

  std::string_view schema;
  ThoughtState thought = ThoughtState::kClosed;
  std::span<const Tool> tools = {};
  bool must_call = false;
  bool may_call_several = false;
};

// A tool that names no parameter takes none.
std::string ArgumentsSchema(const Tool& tool) {
  Json schema = tool.parameters;
  if (!schema.contains("type")) schema["type"] = "object";
  const bool is_bare =
      schema.value("properties", Json()).empty() &&
      std::ranges::none_of(std::array{"$ref", "anyOf", "oneOf", "allOf", "required"},
                           [&](auto key) { return !schema.value(key, Json()).empty(); });
  if (is_bare && !schema.contains("additionalProperties")) schema["additionalProperties"] = false;
  return JsonText(schema);
}

class AnswerGrammar {
 public:
  using Node = Grammar::Node;

  AnswerGrammar(const Dialect& dialect, const AnswerForm& form)
      : dialect_(dialect),
        form_(form),
        format_(dialect.calls.kind == CallFormat::Kind::kTagged ? CallFormat() : dialect.calls) {}

  std::shared_ptr<const Grammar> Compile() {
    if (!form_.must_call && form_.schema.empty()) {
      AddCallsAmidText();
    } else {
      const Node answer = AfterThought();
      if (!form_.must_call) AddValue(answer);
      if (!form_.tools.empty()) AddCalls(AfterMarkup(AfterBlanks(answer), format_.opening));
    }
    grammar_->DropDeadEnds();
    for (const auto& [rule, place] : schemas_) {
      Require(!grammar_->EdgesOf(rule).empty(), place, ": the schema allows no value");
    }
    return grammar_;
  }

 private:
  std::string Marked(std::string_view markup) const {
    std::string text(markup);
    for (const auto& [id, spelling] : dialect_.specials) {
      text = Replaced(text, spelling, StrCat(kSpecialMark, spelling));
    }
    return text;
  }

  Node AfterMarkup(Node from, std::string_view markup) {
    return grammar_->AfterText(from, Marked(markup));
  }

  Node AfterBlanks(Node from) {
    const Node after = grammar_->NewNode();
    grammar_->Link(from, after);
    for (size_t i = 0; i < kMostBlanks; ++i) {
      const Node next = grammar_->AfterText(from, " ");
      grammar_->Bytes(from, '\n', '\n', next);
      grammar_->Link(next, after);
      from = next;
    }
    return after;
  }

  Node SchemaRule(std::string_view schema, const std::string& place) {
    const Node rule = WithContext([&] { return AddSchema(*grammar_, schema); }, place);
    schemas_.emplace_back(rule, place);
    return rule;
  }

  Node AfterThought() {
    if (form_.thought == ThoughtState::kClosed) return Grammar::kRoot;
    const Node answer = grammar_->NewNode();
    Node thought = Grammar::kRoot;
    if (form_.thought == ThoughtState::kUndecided) {
      grammar_->Link(Grammar::kRoot, answer);
      thought = AfterMarkup(AfterBlanks(Grammar::kRoot), dialect_.thought_opening);
    }
    const Node end = grammar_->AfterAnyTextUpTo(thought, Marked(dialect_.thought_closing), false);
    grammar_->Link(dialect_.has_channels ? AfterMarkup(end, channels::kNext) : AfterBlanks(end),
                   answer);
    return answer;
  }

  void AddValue(Node from) {
    if (dialect_.has_channels) from = AfterMarkup(from, channels::kAnswer);
    grammar_->Call(from, SchemaRule(form_.schema, "response_format"), Grammar::kEnd);
  }

  void AddCallsAmidText() {
    const Node marked = grammar_->AfterAnyTextUpTo(Grammar::kRoot, Marked(format_.marker), true);
    AddCalls(AfterMarkup(marked, After(format_.opening, format_.marker)));
  }

  void AddCalls(Node name) {
    const Node end = grammar_->NewNode();
    for (const Tool& tool : form_.tools) {
      const Node rule = SchemaRule(ArgumentsSchema(tool), "tools: " + Shown(tool.name));
      const Node named = grammar_->AfterText(name, tool.name);
      grammar_->Call(AfterMarkup(named, format_.before_arguments), rule, end);
    }
    grammar_->Link(AfterMarkup(end, format_.closing), Grammar::kEnd);
    if (form_.may_call_several && !format_.between.empty()) {
      grammar_->Link(AfterMarkup(end, format_.between), name);
    }
  }

  const Dialect& dialect_;
  const AnswerForm& form_;
  CallFormat format_;  // Tags are not held to a schema, so their models are given JSON to write.
  std::shared_ptr<Grammar> grammar_ = std::make_shared<Grammar>();
  std::vector<std::pair<Node, std::string>> schemas_;
};

// Where a model may choose between text and calls, only a marker shows when to hold it.
bool HasStrictCalls(const Conversation& conversation, const Dialect& dialect) {
  return std::ranges::any_of(conversation.tools, &Tool::is_strict) && !dialect.has_channels &&
         !dialect.calls.marker.empty() && dialect.calls.kind != CallFormat::Kind::kTagged;
}

}  // namespace

std::optional<SchemaGuide> AnswerGuides::For(const std::string& schema,
                                             const Conversation* conversation,
                                             ThoughtState thought) {
  AnswerForm form{schema};
  bool is_held = !schema.empty();
  if (conversation != nullptr) {
    if (dialect_.thinks || thought == ThoughtState::kOpen) form.thought = thought;
    form.tools = conversation->tools;
    form.must_call = conversation->must_call;
    form.may_call_several = conversation->may_call_several;
    is_held = is_held || form.must_call || HasStrictCalls(*conversation, dialect_);
  }
  if (!is_held) return std::nullopt;
  Require(tokenizer_ != nullptr, "response_format: a schema needs a tokenizer");

  std::string key = StrCat(conversation != nullptr ? "chat" : "text", form.Key());
  std::shared_ptr<const Grammar> grammar = Cached(key);
  if (grammar == nullptr) {
    grammar = conversation != nullptr
                  ? AnswerGrammar(dialect_, form).Compile()
                  : WithContext([&] { return CompileSchema(schema); }, "response_format");
    Remember(std::move(key), grammar);
  }
  return SchemaGuide(grammar, Tokens(), end_ids_);
}

const SortedTokens& AnswerGuides::Tokens() {
  std::call_once(has_tokens_, [&] {
    std::vector<std::string_view> bytes(vocabulary_);
    for (int32_t id = 0; id < std::ssize(bytes); ++id) {
      const std::string_view spelling = tokenizer_->TokenBytes(id);
      if (dialect_.specials.contains(id)) {
        bytes[id] = marked_specials_[id] = StrCat(kSpecialMark, spelling);
      } else if (!tokenizer_->IsSpecial(id) && !std::ranges::binary_search(end_ids_, id) &&
                 !Contains(spelling, kSpecialMark)) {
        bytes[id] = spelling;
      }
    }
    tokens_ = std::make_unique<SortedTokens>(std::move(bytes));
  });
  return *tokens_;
}

std::shared_ptr<const Grammar> AnswerGuides::Cached(const std::string& key) {
  const std::lock_guard lock(mutex_);
  const auto found = grammars_.find(key);
  return found == grammars_.end() ? nullptr : found->second;
}

void AnswerGuides::Remember(std::string key, std::shared_ptr<const Grammar> grammar) {
  const size_t bytes = key.size() + grammar->size() * kBytesOfNode;
  if (bytes > kMostKeptBytes) return;
  const std::lock_guard lock(mutex_);
  if (kept_bytes_ + bytes > kMostKeptBytes) {
    grammars_.clear();
    kept_bytes_ = 0;
  }
  if (grammars_.emplace(std::move(key), std::move(grammar)).second) kept_bytes_ += bytes;
}

}  // namespace gs::text
