// Makes an operator of a definition. Each header in the folders beside this one holds definitions:
//
//   struct Gather {
//     enum Input : size_t { kData, kIndices };
//     static constexpr uint64_t kFlags = GS_OPERATOR_MOVES_ONLY;  // Optional, as is kValueInputs.
//     explicit Gather(Attributes given) : axis(given.Int("axis", 0)) {}  // Optional.
//     void Check(Node node) const;  // Once, at load: which inputs and outputs are present.
//     void Infer(Node node) const;  // Their types and shapes.
//     int64_t axis;
//   };
//
// A definition is plain data. A kernel or a fusion constructs it from a node to read the
// attributes, and a kernel trusts every count, type, rank and size that Check and Infer accepted.
// Input 0 and output 0 may go by their numbers; the others have names.
#pragma once

#include "gearshift/cpp/operator.hpp"
#include "gearshift/cpp/suggest.hpp"
#include "gearshift/ops/attributes.hpp"

namespace gs::ops {

// ONNX leaves names that start with two underscores to tools, and lowering marks nodes with names
// of its own. Opset 1 gave many operators a hint about memory.
inline bool IsAnnotation(std::string_view name) {
  return name.starts_with("__") || name.starts_with("gearshift.") || name == "consumed_inputs";
}

// Runtimes add attributes without a new version, and they change results. So none is passed over.
inline void RequireKnownAttribute(std::string_view name, std::span<const std::string_view> known) {
  if (std::count(known.begin(), known.end(), name) > 0 || IsAnnotation(name)) return;
  std::string hint = DidYouMean(name, known);
  if (hint.empty()) {
    hint = known.empty() ? "; the operator has none" : "; the operator has ";
    for (const std::string_view& other : known) {
      hint += StrCat(&other == known.data() ? "" : ", ", other);
    }
  }
  Fail(GS_UNSUPPORTED, "the attribute ", name, " is not supported", hint);
}

inline void RequireAskedAttributes(Node node, const AskedNames& asked) {
  for (const gs_attribute& each : std::span(node.get()->attributes, node.get()->attribute_count)) {
    RequireKnownAttribute(each.name, asked.all);
  }
  Require(asked.missing.empty(), "attribute ", asked.missing, " is missing");
}

// As the definition's constructor, but it refuses a node that has any other attribute.
template <typename Definition>
Definition ReadStrictly(Node node) {
  AskedNames asked;
  const Definition definition = [&] {
    if constexpr (std::is_constructible_v<Definition, Attributes>) {
      return Definition(Attributes(node, asked));
    } else {
      return Definition{};
    }
  }();
  RequireAskedAttributes(node, asked);
  return definition;
}

template <typename Definition>
struct Checked {
  explicit Checked(Node node) : definition(ReadStrictly<Definition>(node)) {
    definition.Check(node);
  }

  void Infer(Node node) const { definition.Infer(node); }

  Definition definition;
};

// Names must be string literals. A last opset of 0 is no limit.
template <typename Definition>
void Define(OperatorSet& set, const char* domain, std::initializer_list<const char*> names,
            int64_t first_opset = 1, int64_t last_opset = 0) {
  OperatorInfo info{first_opset, last_opset};
  if constexpr (requires { Definition::kFlags; }) info.flags = Definition::kFlags;
  if constexpr (requires { Definition::kValueInputs; }) {
    info.value_inputs = Definition::kValueInputs;
  }
  for (const char* op : names) set.AddOperator<Checked<Definition>>(domain, op, info);
}

}  // namespace gs::ops
