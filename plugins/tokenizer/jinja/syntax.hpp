// A parsed template. Filters, tests and operators are already looked up.
#pragma once

#include <string_view>
#include <vector>

#include "jinja/library.hpp"
#include "jinja/operators.hpp"
#include "jinja/value.hpp"

namespace gs::jinja {

struct Statement;
using Block = std::vector<Statement>;

struct Expression {
  enum Type {
    kConstant,     // value
    kVariable,     // value is its name
    kList,         // operands
    kTuple,        // operands
    kDict,         // operands are keys and values in turn
    kAttribute,    // operands[0].value
    kItem,         // operands[0][operands[1]]
    kSlice,        // operands[0][operands[1]:operands[2]:operands[3]]
    kCall,         // operands[0](the rest), of which the last have names
    kFilter,       // operands[0] | filter(the rest), likewise
    kTest,         // operands[0] is test(the rest), likewise
    kNot,          // operands[0]
    kAnd,          // operands
    kOr,           // operands
    kArithmetic,   // operands, with operators between them, from left to right
    kComparison,   // the same, and each must hold
    kConditional,  // operands[0] if operands[1] else operands[2]
    kCapture,      // what body prints
    kMacro         // body, with parameters by names, whose defaults are operands
  };

  Type type = kConstant;
  Value value = {};
  std::vector<Expression> operands;
  std::vector<Value> names = {};
  std::vector<Operator> operators = {};
  Filter filter = nullptr;
  Test test = nullptr;
  Block body;
  int height = 0;  // Of the tree below, which bounds recursion over it.
};

struct Statement {
  enum Type {
    kPrint,  // expressions[0]
    kSet,    // expressions[0] = expressions[1]
    kIf,     // a block for each of expressions, and perhaps one for else
    kFor,    // expressions[0] in expressions[1], perhaps if expressions[2]; the body and else
    kBreak,
    kContinue
  };

  Type type = kPrint;
  int line = 0;
  std::vector<Expression> expressions = {};
  std::vector<Block> blocks = {};
};

// UNSUPPORTED names a tag, filter or test that is not known, with its line.
Block Parse(std::string_view source);

}  // namespace gs::jinja
