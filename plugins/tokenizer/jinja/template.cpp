#include "jinja/template.hpp"

#include <deque>
#include <memory>

#include "gearshift/cpp/error.hpp"
#include "jinja/budget.hpp"
#include "jinja/printing.hpp"

namespace gs::jinja {
namespace {

// The template has one, and so has each turn of a loop, each call of a macro and each capture.
struct Scope {
  std::shared_ptr<const Scope> outer;
  std::map<std::string_view, Value> variables = {};
};
using ScopePointer = std::shared_ptr<Scope>;

ScopePointer ScopeWithin(std::shared_ptr<const Scope> outer) {
  Spend(4);
  return std::make_shared<Scope>(Scope{std::move(outer)});
}

class Renderer {
 public:
  Renderer(const Variables& given, std::time_t now) : given_(given), now_(now) {}

  MarkedText Render(const Block& body) {
    try {
      MarkedText out;
      Run(body, ScopeWithin(nullptr), out);
      return out;
    } catch (const Error& error) {
      Fail(error.code(), "line ", line_, ": ", error.what());
    }
  }

 private:
  enum class Flow { kOnward, kBreak, kContinue };

  // A failure ends the whole rendering, so nothing need undo the count.
  void Descend() {
    constexpr int kMaxDepth = 500;
    Require(++depth_ <= kMaxDepth, "its macros go deeper than the limit of ", kMaxDepth, " levels");
    Spend(1);
  }

  Flow Run(const Block& block, const ScopePointer& scope, MarkedText& out) {
    Descend();
    Flow flow = Flow::kOnward;
    for (auto next = block.begin(); next != block.end() && flow == Flow::kOnward; ++next) {
      line_ = next->line;
      flow = Execute(*next, scope, out);
    }
    --depth_;
    return flow;
  }

  Flow Execute(const Statement& statement, const ScopePointer& scope, MarkedText& out) {
    const std::vector<Expression>& parts = statement.expressions;
    switch (statement.type) {
      case Statement::kPrint: Print(Evaluate(parts[0], scope), out); break;
      case Statement::kSet: Assign(parts[0], Evaluate(parts[1], scope), scope); break;
      case Statement::kIf: return RunIf(statement, scope, out);
      case Statement::kFor: return RunFor(statement, scope, out);
      case Statement::kBreak: return Flow::kBreak;
      case Statement::kContinue: return Flow::kContinue;
    }
    return Flow::kOnward;
  }

  // Output costs more than a copy, which bounds the memory of all captures that are open at once.
  static void Print(const Value& value, MarkedText& out) {
    const size_t before = out.footprint();
    AppendStr(out, value);
    Spend((out.footprint() - before) / 4);
  }

  Flow RunIf(const Statement& statement, const ScopePointer& scope, MarkedText& out) {
    for (size_t branch = 0; branch < statement.blocks.size(); ++branch) {
      if (branch == statement.expressions.size() ||
          Evaluate(statement.expressions[branch], scope).is_true()) {
        return Run(statement.blocks[branch], scope, out);
      }
    }
    return Flow::kOnward;
  }

  Value ItemsOfLoop(const Statement& statement, const ScopePointer& scope) {
    Value items = ItemsOf(Evaluate(statement.expressions[1], scope));
    if (statement.expressions.size() == 2) return items;
    const ScopePointer inner = ScopeWithin(scope);
    std::vector<Value> kept;
    for (const Value& item : items.list()) {
      Assign(statement.expressions[0], item, inner);
      if (Evaluate(statement.expressions[2], inner).is_true()) kept.push_back(item);
    }
    return Value(std::move(kept));
  }

  Flow RunFor(const Statement& statement, const ScopePointer& scope, MarkedText& out) {
    const Value items = ItemsOfLoop(statement, scope);
    bool finished_a_turn = false;  // Jinja2 also runs `else` if every turn was cut short.
    for (size_t index = 0; index < items.list().size(); ++index) {
      const ScopePointer turn = ScopeWithin(scope);
      turn->variables["loop"] = Value(Loop{items, index});
      Assign(statement.expressions[0], items.list()[index], turn);
      const Flow flow = Run(statement.blocks[0], turn, out);
      if (flow == Flow::kBreak) break;
      finished_a_turn = finished_a_turn || flow == Flow::kOnward;
    }
    if (finished_a_turn || statement.blocks.size() == 1) return Flow::kOnward;
    return Run(statement.blocks[1], ScopeWithin(scope), out);
  }

  void Assign(const Expression& target, const Value& value, const ScopePointer& scope) {
    Spend(2);
    if (target.type == Expression::kVariable) {
      scope->variables[target.value.view()] = value;
    } else if (target.type == Expression::kAttribute) {
      Evaluate(target.operands[0], scope).members().Set(target.value, value);
    } else {
      const Value parts = ItemsOf(value);
      Require(parts.list().size() == target.operands.size(), "it unpacks ", parts.list().size(),
              " values into ", target.operands.size(), " names");
      for (size_t i = 0; i < target.operands.size(); ++i) {
        Assign(target.operands[i], parts.list()[i], scope);
      }
    }
  }

  Value Evaluate(const Expression& expression, const ScopePointer& scope) {
    Descend();
    Value value = Dispatch(expression, scope);
    --depth_;
    return value;
  }

  Value Dispatch(const Expression& node, const ScopePointer& scope) {
    const auto operand = [&](size_t index) { return Evaluate(node.operands[index], scope); };
    switch (node.type) {
      case Expression::kConstant: return node.value;
      case Expression::kVariable: return LookUp(node.value, scope.get());
      case Expression::kList: return Value(Operands(node, scope));
      case Expression::kTuple: return Value(Operands(node, scope), Flavour::kTuple);
      case Expression::kDict: return DictOf(Operands(node, scope));
      case Expression::kAttribute: return AttributeOf(operand(0), node.value);
      case Expression::kItem:
      case Expression::kSlice: return Subscript(Operands(node, scope));
      case Expression::kCall:
      case Expression::kFilter:
      case Expression::kTest: return Call(node, scope);
      case Expression::kNot: return Value::Boolean(!operand(0).is_true());
      case Expression::kAnd:
      case Expression::kOr: return Logic(node, scope);
      case Expression::kArithmetic:
      case Expression::kComparison: return Chain(node, scope);
      case Expression::kConditional: return operand(operand(1).is_true() ? 0 : 2);
      case Expression::kCapture: return Capture(node.body, ScopeWithin(scope));
      case Expression::kMacro: return Macro(node, scope);
    }
    return {};
  }

  Value LookUp(const Value& name, const Scope* scope) {
    for (; scope != nullptr; scope = scope->outer.get()) {
      Spend(1);
      const auto found = scope->variables.find(name.view());
      if (found != scope->variables.end()) return found->second;
    }
    const auto found = given_.find(name.view());
    return found != given_.end() ? found->second : FindGlobal(name, namespaces_, now_);
  }

  std::vector<Value> Operands(const Expression& node, const ScopePointer& scope) {
    std::vector<Value> values;
    values.reserve(node.operands.size());
    for (const Expression& operand : node.operands) values.push_back(Evaluate(operand, scope));
    return values;
  }

  static Value DictOf(const std::vector<Value>& keys_and_values) {
    Dict dict;
    for (size_t at = 0; at < keys_and_values.size(); at += 2) {
      dict.Set(keys_and_values[at], keys_and_values[at + 1]);
    }
    return Value(std::move(dict));
  }

  static Value Subscript(const std::vector<Value>& parts) {
    if (parts.size() == 2) return ItemOf(parts[0], parts[1]);
    return SliceOf(parts[0], parts[1], parts[2], parts[3]);
  }

  Value Call(const Expression& node, const ScopePointer& scope) {
    const std::vector<Value> values = Operands(node, scope);
    const auto named = std::span(values).last(node.names.size());
    Arguments given{{values.begin() + 1, values.end() - std::ssize(named)}};
    for (size_t i = 0; i < named.size(); ++i) given.named.emplace_back(node.names[i], named[i]);
    Spend(4);
    if (node.filter != nullptr) return node.filter(values[0], given);
    if (node.test != nullptr) return Value::Boolean(node.test(values[0], given));
    if (const Expression& callee = node.operands[0]; callee.type == Expression::kAttribute) {
      RequireSupport(values[0].is_defined(), "the value has no method '", callee.value.view(),
                     "' that templates may call");
    }
    return values[0].function()(given);
  }

  Value Logic(const Expression& node, const ScopePointer& scope) {
    Value value;
    for (const Expression& operand : node.operands) {
      value = Evaluate(operand, scope);
      if (value.is_true() == (node.type == Expression::kOr)) break;
    }
    return value;
  }

  Value Chain(const Expression& node, const ScopePointer& scope) {
    const bool compares = node.type == Expression::kComparison;
    Value left = Evaluate(node.operands[0], scope);
    for (size_t i = 0; i < node.operators.size(); ++i) {
      const Value right = Evaluate(node.operands[i + 1], scope);
      Value result = node.operators[i](left, right);
      if (compares && !result.is_true()) return result;
      left = compares ? right : result;
    }
    return compares ? Value::Boolean(true) : left;
  }

  Value Capture(const Block& body, const ScopePointer& scope) {
    const int line = line_;
    MarkedText out;
    Run(body, scope, out);
    line_ = line;
    return Value(std::move(out));
  }

  // The scope holds the macro, so the macro must not hold the scope.
  Value Macro(const Expression& node, const ScopePointer& scope) {
    return Value::Callable([this, &node, home = std::weak_ptr(scope)](const Arguments& given) {
      const ScopePointer inner = ScopeWithin(home.lock());
      RequireSupport(inner->outer != nullptr, "a macro is called after the block that made it");
      BindParameters(node, given, inner);
      return Capture(node.body, inner);
    });
  }

  void BindParameters(const Expression& macro, const Arguments& given, const ScopePointer& scope) {
    std::vector<std::string_view> names;
    names.reserve(macro.names.size());
    for (const Value& name : macro.names) names.push_back(name.view());
    // An argument may be undefined and still be given, so another value marks those that are not.
    const Value absent(std::vector<Value>{});
    std::vector<Value> values(names.size(), absent);
    given.BindInto(names, values);
    for (size_t i = 0; i < names.size(); ++i) {
      Spend(2);
      const bool is_absent = values[i].identity() == absent.identity();
      scope->variables[names[i]] = is_absent ? Evaluate(macro.operands[i], scope) : values[i];
    }
  }

  const Variables& given_;
  std::time_t now_;
  std::deque<Dict> namespaces_;
  int line_ = 1;
  int depth_ = 0;
};

}  // namespace

MarkedText Template::Render(const Variables& variables, std::time_t now, const Budget&) const {
  return Renderer(variables, now).Render(body_);
}

}  // namespace gs::jinja
