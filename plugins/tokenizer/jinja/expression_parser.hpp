// Reads tokens, and the expressions that they form, with Jinja2's precedence.
#pragma once

#include <initializer_list>
#include <string_view>
#include <utility>
#include <vector>

#include "jinja/lexer.hpp"
#include "jinja/syntax.hpp"

namespace gs::jinja {

class ExpressionParser {
 public:
  explicit ExpressionParser(std::vector<Token> tokens) : tokens_(std::move(tokens)) {}

  int line() const { return Peek().line; }

 protected:
  // Counts a level of recursion while it lives.
  class Nesting {
   public:
    explicit Nesting(ExpressionParser& parser);
    Nesting(const Nesting&) = delete;
    Nesting& operator=(const Nesting&) = delete;
    ~Nesting() { --depth_; }

   private:
    int& depth_;
  };

  const Token& Peek(size_t ahead = 0) const;
  const Token& Next();

  // They take a word or a sign.
  bool Sees(std::string_view spelling, size_t ahead = 0) const;
  bool Take(std::string_view spelling);
  void Expect(std::string_view spelling);
  Value ExpectName();
  [[noreturn]] void Unexpected(std::string_view wanted) const;

  static Expression Node(Expression::Type type, std::vector<Expression> operands);
  template <typename... Operands>
  static Expression NodeOf(Expression::Type type, Operands... operands) {
    std::vector<Expression> all;
    (all.push_back(std::move(operands)), ...);
    return Node(type, std::move(all));
  }

  using Level = Expression (ExpressionParser::*)();

  // One of `item`, or a tuple of them without brackets.
  Expression ParseTuple(Level item);
  Expression ParseConditional();
  Expression ParseOr();
  Expression ParsePrimary();
  Expression ParseFilter(Expression input);

 private:
  Expression ParseLogic(std::string_view word, Expression::Type type, Level operand);
  Expression ParseAnd();
  Expression ParseNot();
  Expression ParseChain(std::initializer_list<std::string_view> signs, Expression::Type type,
                        Level operand);
  Expression ParseSum();
  Expression ParseConcatenation();
  Expression ParseProduct();
  Expression ParsePower();
  Expression ParseFiltered();
  Expression ParseSigned();
  Expression ParseWord();
  Expression ParseLiteral();
  Expression ParseCollection(Expression::Type type, std::string_view closing);
  Expression ParsePostfix(Expression value);
  Expression ParseSubscript(Expression value);
  Expression ParseCall(Expression::Type type, Expression first);
  Expression ParseTest(Expression input);

  std::vector<Token> tokens_;
  size_t at_ = 0;
  int depth_ = 0;
};

}  // namespace gs::jinja
