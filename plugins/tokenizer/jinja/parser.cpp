// The tags of a template.
#include <algorithm>

#include "gearshift/cpp/error.hpp"
#include "jinja/expression_parser.hpp"

namespace gs::jinja {
namespace {

class Parser : public ExpressionParser {
 public:
  using ExpressionParser::ExpressionParser;

  // Stops at the name of one of the tags `ends`, or at the end if there are none.
  Block ParseBlock(std::initializer_list<std::string_view> ends) {
    const Nesting nesting(*this);
    Block block;
    while (Peek().type != Token::kEnd) {
      const Token& token = Next();
      if (std::any_of(ends.begin(), ends.end(), [&](std::string_view end) {
            return token.type == Token::kOpenTag && Sees(end);
          })) {
        return block;
      }
      block.push_back(ParseStatement(token));
      block.back().line = token.line;
    }
    if (ends.size() > 0) Unexpected(*std::prev(ends.end()));
    return block;
  }

 private:
  template <typename... Expressions>
  static Statement StatementOf(Statement::Type type, Expressions... expressions) {
    Statement statement{.type = type};
    (statement.expressions.push_back(std::move(expressions)), ...);
    return statement;
  }

  void Close() {
    if (Peek().type != Token::kClose) Unexpected("the end of the tag");
    Next();
  }

  Expression ParseUntilClose() {
    Expression value = ParseTuple(&Parser::ParseConditional);
    Close();
    return value;
  }

  // From the end of a tag through its closing tag. No break reaches a loop outside.
  Block ParseEnclosed(std::string_view end) {
    Close();
    const bool was_in_loop = std::exchange(is_in_loop_, false);
    Block body = ParseBlock({end});
    is_in_loop_ = was_in_loop;
    Expect(end);
    Close();
    return body;
  }

  Statement ParseStatement(const Token& opening) {
    if (opening.type == Token::kText) {
      return StatementOf(Statement::kPrint, Expression{.value = opening.value});
    }
    if (opening.type == Token::kOpenPrint) return StatementOf(Statement::kPrint, ParseUntilClose());
    if (Take("if")) return ParseIf();
    if (Take("for")) return ParseFor();
    if (Take("set")) return ParseSet();
    if (Take("macro")) return ParseMacro();
    if (Take("filter")) return StatementOf(Statement::kPrint, ParseCapture("endfilter", true));
    if (Take("generation"))
      return StatementOf(Statement::kPrint, ParseCapture("endgeneration", false));
    const Value name = ExpectName();
    const std::string_view tag = name.view();
    Require(!tag.starts_with("end") && tag != "else" && tag != "elif", "'", tag,
            "' is out of place");
    RequireSupport(tag == "break" || tag == "continue", "the tag '", tag, "' is not supported");
    Require(is_in_loop_, "'", tag, "' is outside a loop");
    Close();
    return {.type = tag == "break" ? Statement::kBreak : Statement::kContinue};
  }

  Statement ParseIf() {
    Statement statement{.type = Statement::kIf};
    do {
      statement.expressions.push_back(ParseUntilClose());
      statement.blocks.push_back(ParseBlock({"elif", "else", "endif"}));
    } while (Take("elif"));
    ParseElse(statement, "endif");
    return statement;
  }

  void ParseElse(Statement& statement, std::string_view end) {
    if (Take("else")) {
      Close();
      statement.blocks.push_back(ParseBlock({end}));
    }
    Expect(end);
    Close();
  }

  static void RequireAssignable(const Expression& target) {
    Require(target.type == Expression::kVariable || target.type == Expression::kTuple,
            "only a name can be assigned to");
    for (const Expression& part : target.operands) RequireAssignable(part);
  }

  Expression ParseTarget() {
    Expression target = ParseTuple(&Parser::ParsePrimary);
    RequireAssignable(target);
    return target;
  }

  Statement ParseFor() {
    Statement statement = StatementOf(Statement::kFor, ParseTarget());
    Expect("in");
    statement.expressions.push_back(ParseTuple(&Parser::ParseOr));
    if (Take("if")) statement.expressions.push_back(ParseConditional());
    RequireSupport(!Sees("recursive"), "a recursive loop is not supported");
    Close();
    const bool was_in_loop = std::exchange(is_in_loop_, true);
    statement.blocks.push_back(ParseBlock({"else", "endfor"}));
    is_in_loop_ = was_in_loop;
    ParseElse(statement, "endfor");
    return statement;
  }

  Statement ParseSet() {
    Expression target = ParseTarget();
    if (Take(".")) {
      target = NodeOf(Expression::kAttribute, std::move(target));
      target.value = ExpectName();
    }
    Expression value = Take("=") ? ParseUntilClose() : ParseCapture("endset", Take("|"));
    return StatementOf(Statement::kSet, std::move(target), std::move(value));
  }

  // The filters come before the body in the source, and after it in the tree.
  Expression ParseCapture(std::string_view end, bool has_filter) {
    Expression value{.type = Expression::kCapture};
    for (; has_filter; has_filter = Take("|")) value = ParseFilter(std::move(value));
    Expression* capture = &value;
    while (capture->type != Expression::kCapture) capture = capture->operands.data();
    capture->body = ParseEnclosed(end);
    return value;
  }

  Statement ParseMacro() {
    Expression name{.type = Expression::kVariable, .value = ExpectName()};
    Expression macro{.type = Expression::kMacro};
    Expect("(");
    while (!Sees(")")) {
      macro.names.push_back(ExpectName());
      macro.operands.push_back(Take("=")
                                   ? ParseConditional()
                                   : Expression{.value = Value::Undefined(macro.names.back())});
      if (!Take(",")) break;
    }
    Expect(")");
    macro.body = ParseEnclosed("endmacro");
    return StatementOf(Statement::kSet, std::move(name), std::move(macro));
  }

  bool is_in_loop_ = false;
};

}  // namespace

Block Parse(std::string_view source) {
  constexpr size_t kMaxSourceBytes = size_t{1} << 20;
  Require(source.size() <= kMaxSourceBytes, "the template has ", source.size(),
          " bytes; the limit is ", kMaxSourceBytes);
  tokenizer::RequireUtf8(source, "the template");
  Parser parser(Tokenize(source));
  try {
    return parser.ParseBlock({});
  } catch (const Error& error) {
    Fail(error.code(), "line ", parser.line(), ": ", error.what());
  }
}

}  // namespace gs::jinja
