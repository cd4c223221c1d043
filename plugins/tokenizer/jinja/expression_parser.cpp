#include "jinja/expression_parser.hpp"

#include <algorithm>

#include "gearshift/cpp/error.hpp"

namespace gs::jinja {
namespace {

constexpr int kMaxNesting = 100;

Expression Constant(Value value) {
  return {.type = Expression::kConstant, .value = std::move(value)};
}

}  // namespace

ExpressionParser::Nesting::Nesting(ExpressionParser& parser) : depth_(parser.depth_) {
  Require(++depth_ <= kMaxNesting, "it is nested more than ", kMaxNesting, " deep");
}

const Token& ExpressionParser::Peek(size_t ahead) const {
  return tokens_[std::min(at_ + ahead, tokens_.size() - 1)];
}

const Token& ExpressionParser::Next() {
  const Token& token = Peek();
  ++at_;
  return token;
}

bool ExpressionParser::Sees(std::string_view spelling, size_t ahead) const {
  const Token& token = Peek(ahead);
  return (token.type == Token::kWord || token.type == Token::kSign) && token.spelling == spelling;
}

bool ExpressionParser::Take(std::string_view spelling) {
  const bool is_there = Sees(spelling);
  if (is_there) Next();
  return is_there;
}

void ExpressionParser::Expect(std::string_view spelling) {
  if (!Take(spelling)) Unexpected(StrCat('\'', spelling, '\''));
}

Value ExpressionParser::ExpectName() {
  if (Peek().type != Token::kWord) Unexpected("a name");
  return {Next().spelling, Origin::kTrusted};
}

void ExpressionParser::Unexpected(std::string_view wanted) const {
  Fail(GS_INVALID_ARGUMENT, "expected ", wanted, ", but found ", Peek().spelling);
}

Expression ExpressionParser::Node(Expression::Type type, std::vector<Expression> operands) {
  Expression node{.type = type, .operands = std::move(operands)};
  for (const Expression& operand : node.operands) {
    node.height = std::max(node.height, operand.height + 1);
  }
  Require(node.height <= kMaxNesting, "it is nested more than ", kMaxNesting, " deep");
  return node;
}

Expression ExpressionParser::ParseTuple(Level item) {
  Expression first = (this->*item)();
  if (!Sees(",")) return first;
  std::vector<Expression> items;
  items.push_back(std::move(first));
  while (Take(",") && Peek().type != Token::kClose && !Sees(")") && !Sees("in")) {
    items.push_back((this->*item)());
  }
  return Node(Expression::kTuple, std::move(items));
}

Expression ExpressionParser::ParseConditional() {
  const Nesting nesting(*this);
  Expression value = ParseOr();
  while (Take("if")) {
    Expression condition = ParseOr();
    Expression otherwise = Take("else") ? ParseConditional() : Constant({});
    value = NodeOf(Expression::kConditional, std::move(value), std::move(condition),
                   std::move(otherwise));
  }
  return value;
}

Expression ExpressionParser::ParseLogic(std::string_view word, Expression::Type type,
                                        Level operand) {
  std::vector<Expression> operands;
  do {
    operands.push_back((this->*operand)());
  } while (Take(word));
  return operands.size() == 1 ? std::move(operands[0]) : Node(type, std::move(operands));
}

Expression ExpressionParser::ParseOr() {
  return ParseLogic("or", Expression::kOr, &ExpressionParser::ParseAnd);
}

Expression ExpressionParser::ParseAnd() {
  return ParseLogic("and", Expression::kAnd, &ExpressionParser::ParseNot);
}

Expression ExpressionParser::ParseNot() {
  if (Take("not")) {
    const Nesting nesting(*this);
    return NodeOf(Expression::kNot, ParseNot());
  }
  return ParseChain({"==", "!=", "<", "<=", ">", ">=", "in", "not"}, Expression::kComparison,
                    &ExpressionParser::ParseSum);
}

Expression ExpressionParser::ParseChain(std::initializer_list<std::string_view> signs,
                                        Expression::Type type, Level operand) {
  std::vector<Expression> operands;
  std::vector<Operator> operators;
  operands.push_back((this->*operand)());
  while (
      std::any_of(signs.begin(), signs.end(), [&](std::string_view sign) { return Sees(sign); })) {
    const std::string_view sign = Next().spelling;
    if (sign == "not") Expect("in");
    operators.push_back(FindOperator(sign == "not" ? "not in" : sign));
    operands.push_back((this->*operand)());
  }
  if (operators.empty()) return std::move(operands[0]);
  Expression chain = Node(type, std::move(operands));
  chain.operators = std::move(operators);
  return chain;
}

Expression ExpressionParser::ParseSum() {
  return ParseChain({"+", "-"}, Expression::kArithmetic, &ExpressionParser::ParseConcatenation);
}

Expression ExpressionParser::ParseConcatenation() {
  return ParseChain({"~"}, Expression::kArithmetic, &ExpressionParser::ParseProduct);
}

Expression ExpressionParser::ParseProduct() {
  return ParseChain({"*", "/", "//", "%"}, Expression::kArithmetic, &ExpressionParser::ParsePower);
}

Expression ExpressionParser::ParsePower() {
  return ParseChain({"**"}, Expression::kArithmetic, &ExpressionParser::ParseFiltered);
}

Expression ExpressionParser::ParseFiltered() {
  Expression value = ParseSigned();
  for (;;) {
    if (Take("|")) {
      value = ParseFilter(std::move(value));
    } else if (Take("is")) {
      value = ParseTest(std::move(value));
    } else {
      return value;
    }
  }
}

// A sign multiplies by -1 or 1, which also keeps a float's negative zero.
Expression ExpressionParser::ParseSigned() {
  if (!Sees("-") && !Sees("+")) return ParsePostfix(ParsePrimary());
  const Nesting nesting(*this);
  Expression factor = Constant(Value::Integer(Next().spelling == "-" ? -1 : 1));
  Expression product = NodeOf(Expression::kArithmetic, ParseSigned(), std::move(factor));
  product.operators = {[](const Value& value, const Value& sign) {
    if (!value.is_number()) value.Refuse("a number");
    static const Operator kMultiply = FindOperator("*");
    return kMultiply(value, sign);
  }};
  return product;
}

Expression ExpressionParser::ParsePrimary() {
  if (Peek().type == Token::kWord) return ParseWord();
  if (Peek().type == Token::kLiteral) return ParseLiteral();
  if (Take("[")) return ParseCollection(Expression::kList, "]");
  if (Take("{")) return ParseCollection(Expression::kDict, "}");
  if (!Take("(")) Unexpected("a value");
  Expression inner =
      Sees(")") ? Node(Expression::kTuple, {}) : ParseTuple(&ExpressionParser::ParseConditional);
  Expect(")");
  return inner;
}

Expression ExpressionParser::ParseWord() {
  if (Take("true") || Take("True")) return Constant(Value::Boolean(true));
  if (Take("false") || Take("False")) return Constant(Value::Boolean(false));
  if (Take("none") || Take("None")) return Constant(Value::None());
  for (const char* name : {"varargs", "caller", "cycler", "joiner", "lipsum"}) {
    const bool is_used = Sees(name) && (Sees("(", 1) || Sees("varargs"));
    RequireSupport(!is_used, "'", name, "' is not supported");
  }
  return {.type = Expression::kVariable, .value = ExpectName()};
}

// Strings that follow each other are one.
Expression ExpressionParser::ParseLiteral() {
  if (!Peek().value.is_text()) return Constant(Next().value);
  MarkedText text;
  while (Peek().type == Token::kLiteral && Peek().value.is_text()) text.Append(Next().value.text());
  return Constant(Value(std::move(text)));
}

Expression ExpressionParser::ParseCollection(Expression::Type type, std::string_view closing) {
  std::vector<Expression> operands;
  while (!Sees(closing)) {
    operands.push_back(ParseConditional());
    if (type == Expression::kDict) {
      Expect(":");
      operands.push_back(ParseConditional());
    }
    if (!Take(",")) break;
  }
  Expect(closing);
  return Node(type, std::move(operands));
}

Expression ExpressionParser::ParsePostfix(Expression value) {
  for (;;) {
    if (Sees("(")) {
      value = ParseCall(Expression::kCall, std::move(value));
    } else if (Take("[")) {
      value = ParseSubscript(std::move(value));
    } else if (!Take(".")) {
      return value;
    } else if (Peek().value.is_whole()) {
      value = NodeOf(Expression::kItem, std::move(value), ParseLiteral());
    } else {
      value = NodeOf(Expression::kAttribute, std::move(value));
      value.value = ExpectName();
    }
  }
}

Expression ExpressionParser::ParseSubscript(Expression value) {
  if (Sees("]")) Unexpected("a subscript");
  std::vector<Expression> operands;
  operands.push_back(std::move(value));
  do {
    operands.push_back(Sees(":") || Sees("]") ? Constant(Value::None()) : ParseConditional());
  } while (operands.size() < 4 && Take(":"));
  Expect("]");
  if (operands.size() == 2) return Node(Expression::kItem, std::move(operands));
  if (operands.size() == 3) operands.push_back(Constant(Value::None()));
  return Node(Expression::kSlice, std::move(operands));
}

// With the arguments in brackets, if there are any.
Expression ExpressionParser::ParseCall(Expression::Type type, Expression first) {
  std::vector<Expression> operands;
  std::vector<Value> names;
  operands.push_back(std::move(first));
  if (Take("(")) {
    while (!Sees(")")) {
      RequireSupport(!Sees("*") && !Sees("**"), "unpacking arguments with * is not supported");
      if (Sees("=", 1) || !names.empty()) {
        names.push_back(ExpectName());
        Expect("=");
      }
      operands.push_back(ParseConditional());
      if (!Take(",")) break;
    }
    Expect(")");
  }
  Expression call = Node(type, std::move(operands));
  call.names = std::move(names);
  return call;
}

Expression ExpressionParser::ParseFilter(Expression input) {
  const Value name = ExpectName();
  const Filter filter = FindFilter(name.view());
  RequireSupport(filter != nullptr, "the filter '", name.view(), "' is not supported");
  Expression call = ParseCall(Expression::kFilter, std::move(input));
  call.filter = filter;
  return call;
}

Expression ExpressionParser::ParseTest(Expression input) {
  const bool is_negated = Take("not");
  const Value name = ExpectName();
  const Test test = FindTest(name.view());
  RequireSupport(test != nullptr, "the test '", name.view(), "' is not supported");
  const bool goes_on = Sees("else") || Sees("or") || Sees("and") || Sees("if") || Sees("is");
  const bool has_bare_argument = (Peek().type == Token::kWord && !goes_on) ||
                                 Peek().type == Token::kLiteral || Sees("[") || Sees("{");
  Expression call;
  if (has_bare_argument) {
    Expression argument = ParsePostfix(ParsePrimary());
    call = NodeOf(Expression::kTest, std::move(input), std::move(argument));
  } else {
    call = ParseCall(Expression::kTest, std::move(input));
  }
  call.test = test;
  if (!is_negated) return call;
  return NodeOf(Expression::kNot, std::move(call));
}

}  // namespace gs::jinja
