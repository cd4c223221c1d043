// The forms that the operators on sequences and optionals give.
#include <algorithm>
#include <array>

#include "gearshift/ops/sequences/along_axis.hpp"
#include "gearshift/ops/sequences/optional.hpp"
#include "gearshift/ops/sequences/sequence.hpp"
#include "graph/forms.hpp"
#include "passes/rewriter.hpp"
#include "passes/sequences.hpp"

namespace gs::lowering {
namespace {

const Value& TensorInput(const Graph& graph, const Node& node, size_t i) {
  const Value& value = graph.values[node.inputs[i]];
  Require(!value.contents, "input ", i, " is ", KindText(value), ", but must be a tensor");
  return value;
}

Contents SequenceInput(const Graph& graph, const Node& node) {
  const Value& value = graph.values[node.inputs[0]];
  if (!value.contents || !value.IsSequence()) {
    Fail(GS_INVALID_ARGUMENT, "input 0 is ", KindText(value), ", but must be a sequence");
  }
  Contents contents = *value.contents;
  contents.is_optional = false;
  return contents;
}

Contents SequenceOf(const Value& item) {
  return {.is_sequence = true, .type = item.type, .shape = KnownShape(item)};
}

Value FormOfSplit(const Graph& graph, const Node& node) {
  const Value& data = TensorInput(graph, node, 0);
  Contents contents = SequenceOf(data);
  if (data.any_rank) return FormHolding(contents);
  const LoadTimeNode bound(graph, node);
  const int64_t size = node.input(ops::SplitToSequence::kSplit) == kNoValue ? 1 : GS_UNKNOWN_SIZE;
  const gs_shape item =
      DefinitionOf<ops::SplitToSequence>(node).ItemShape(gs::Node(bound.get()), size);
  contents.shape = KnownShape({.shape = item});
  return FormHolding(contents);
}

Value FormOfConcat(const Node& node, const Contents& contents) {
  if (!contents.shape) return FormOf(contents.type, std::nullopt);
  const auto concat = DefinitionOf<ops::ConcatFromSequence>(node);
  const gs_shape part = concat.AsPart(*contents.shape);
  return FormOf(contents.type,
                ops::WithSize(part, ResolveAxis(concat.axis, part.rank), GS_UNKNOWN_SIZE));
}

Value FormOfOptional(const Graph& graph, const Node& node) {
  if (node.input(0) == kNoValue) {
    const auto declared = DefinitionOf<ops::Optional>(node);
    return FormHolding({.is_sequence = declared.is_sequence,
                        .is_optional = true,
                        .is_vacant = true,
                        .type = declared.type});
  }
  const Value& value = graph.values[node.inputs[0]];
  if (value.contents) return FormOf(value);  // With a value, it is that value.
  return FormHolding({.is_optional = true, .type = value.type, .shape = KnownShape(value)});
}

Value FormOfElement(const Value& optional) {
  if (!optional.contents) return FormOf(optional);
  Contents contents = *optional.contents;
  contents.is_optional = false;
  return contents.is_sequence ? FormHolding(contents) : FormOf(contents.type, contents.shape);
}

Value FormOfResult(const Graph& graph, const Node& node) {
  if (node.op == "Optional") return FormOfOptional(graph, node);
  if (node.op == "OptionalHasElement") return FormOf(GS_BOOL, gs_shape{});
  if (node.op == "OptionalGetElement") return FormOfElement(graph.values[node.inputs[0]]);
  if (node.op == "SplitToSequence") return FormOfSplit(graph, node);

  Contents contents{.is_sequence = true, .is_vacant = true};
  if (node.op == "SequenceEmpty") {
    contents.type = DefinitionOf<ops::SequenceEmpty>(node).type;
  } else if (node.op == "SequenceConstruct") {
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      Loosen(contents, SequenceOf(TensorInput(graph, node, i)), "its inputs");
    }
  } else {
    contents = SequenceInput(graph, node);
  }
  if (node.op == "SequenceInsert") {
    Loosen(contents, SequenceOf(TensorInput(graph, node, ops::SequenceInsert::kItem)),
           "the sequence and its new item");
  }
  if (node.op == "SequenceLength") return FormOf(GS_INT64, gs_shape{});
  if (node.op == "SequenceAt") return FormOf(contents.type, contents.shape);
  return node.op == "ConcatFromSequence" ? FormOfConcat(node, contents) : FormHolding(contents);
}

}  // namespace

bool IsItemsOperator(const Node& node) {
  constexpr std::array<std::string_view, 11> kNames = {
      "SequenceEmpty", "SequenceConstruct",  "SequenceInsert",    "SequenceAt",
      "SequenceErase", "SequenceLength",     "SplitToSequence",   "ConcatFromSequence",
      "Optional",      "OptionalHasElement", "OptionalGetElement"};
  return node.domain.empty() && std::ranges::count(kNames, node.op) > 0;
}

Value InferItems(const Graph& graph, Node& node) {
  Value form = FormOfResult(graph, node);
  if (node.input(0) == kNoValue) return form;
  if (const std::optional<Contents>& read = graph.values[node.inputs[0]].contents) {
    const bool stays_packed = node.op == "OptionalGetElement" && read->is_sequence;
    node.attributes.SetInt(ops::KnownItems::kType, stays_packed ? 0 : read->type)
        .SetInts(ops::KnownItems::kResult, {begin(form.shape), end(form.shape)});
  }
  return form;
}

}  // namespace gs::lowering
