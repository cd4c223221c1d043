// What follows `is`.
#include "jinja/library.hpp"
#include "jinja/operators.hpp"

namespace gs::jinja {
namespace {

template <Kind... kKinds>
bool KindTest(const Value& value, const Arguments& given) {
  given.RequireNone();
  return ((value.kind() == kKinds) || ...);
}

bool DefinedTest(const Value& value, const Arguments& given) {
  return !KindTest<Kind::kUndefined>(value, given);
}

template <bool kTruth>
bool TruthTest(const Value& value, const Arguments& given) {
  return KindTest<Kind::kBoolean>(value, given) && value.is_true() == kTruth;
}

bool SequenceTest(const Value& value, const Arguments& given) {
  return KindTest<Kind::kUndefined, Kind::kText, Kind::kList, Kind::kDict>(value, given) &&
         !value.is_list(Flavour::kView) && !value.is_list(Flavour::kGenerator);
}

bool LeavesRemainder(const Value& value, const Value& divisor) {
  return FindOperator("%")(value, divisor).is_true();
}

template <bool kWantsOdd>
bool ParityTest(const Value& value, const Arguments& given) {
  given.RequireNone();
  return LeavesRemainder(value, Value::Integer(2)) == kWantsOdd;
}

bool DivisibleTest(const Value& value, const Arguments& given) {
  return !LeavesRemainder(value, given.Only("num"));
}

bool SameTest(const Value& value, const Arguments& given) {
  const Value other = given.Only("other");
  return value.kind() == other.kind() && value.identity() == other.identity() &&
         Equal(value, other);
}

template <char... kSign>
bool OperatorTest(const Value& value, const Arguments& given) {
  static const Operator kOperator = FindOperator(std::string{kSign...});
  return kOperator(value, given.Only("other")).is_true();
}

}  // namespace

Test FindTest(std::string_view name) {
  static const std::map<std::string_view, Test> kTests = {
      {"!=", OperatorTest<'!', '='>},
      {"<", OperatorTest<'<'>},
      {"<=", OperatorTest<'<', '='>},
      {"==", OperatorTest<'=', '='>},
      {">", OperatorTest<'>'>},
      {">=", OperatorTest<'>', '='>},
      {"boolean", KindTest<Kind::kBoolean>},
      {"callable", KindTest<Kind::kUndefined, Kind::kLoop, Kind::kFunction>},
      {"defined", DefinedTest},
      {"divisibleby", DivisibleTest},
      {"eq", OperatorTest<'=', '='>},
      {"equalto", OperatorTest<'=', '='>},
      {"even", ParityTest<false>},
      {"false", TruthTest<false>},
      {"float", KindTest<Kind::kFloat>},
      {"ge", OperatorTest<'>', '='>},
      {"greaterthan", OperatorTest<'>'>},
      {"gt", OperatorTest<'>'>},
      {"in", OperatorTest<'i', 'n'>},
      {"integer", KindTest<Kind::kInteger>},
      {"iterable", KindTest<Kind::kUndefined, Kind::kText, Kind::kList, Kind::kDict>},
      {"le", OperatorTest<'<', '='>},
      {"lessthan", OperatorTest<'<'>},
      {"lt", OperatorTest<'<'>},
      {"mapping", KindTest<Kind::kDict>},
      {"ne", OperatorTest<'!', '='>},
      {"none", KindTest<Kind::kNone>},
      {"number", KindTest<Kind::kBoolean, Kind::kInteger, Kind::kFloat>},
      {"odd", ParityTest<true>},
      {"sameas", SameTest},
      {"sequence", SequenceTest},
      {"string", KindTest<Kind::kText>},
      {"true", TruthTest<true>},
      {"undefined", KindTest<Kind::kUndefined>}};
  return FindIn(kTests, name);
}

}  // namespace gs::jinja
