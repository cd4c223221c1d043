// A made-up node, such as a careless model could hold.
#pragma once

#include <map>

#include "suites.hpp"

namespace gs::conformance {

struct ProbeTensor {
  static ProbeTensor Draw(Subject& subject);
  static ProbeTensor DrawLike(Subject& subject, gs_type type, const gs_shape& shape);

  gs_tensor form;  // Without memory.
  std::string elements;
};

struct ProbeAttribute {
  static ProbeAttribute Draw(Subject& subject, gs_attribute_kind kind);

  gs_attribute_kind kind;
  std::vector<int64_t> numbers;  // Those of a float or a tensor are halved.
  std::string text;
};

struct ProbeNode {
  std::vector<ProbeTensor> inputs;
  std::map<std::string, ProbeAttribute> attributes;
  size_t output_count = 1;
};

// What a node is tried on. Without a kernel, only its shapes are inferred.
struct Specimen {
  const gs_operator& definition;
  const gs_kernel* kernel = nullptr;
  gs_device* device = nullptr;
};

struct ProbeOutcome {
  bool operator==(const ProbeOutcome&) const = default;

  std::string refusal;  // Empty if the node went all the way.
  std::string effects;  // Whatever was written on the way: parameters, shapes and outputs.
};

// Throws if the operator or the kernel breaks a rule.
ProbeOutcome TryNode(const Subject& subject, const Specimen& specimen, const ProbeNode& node);

}  // namespace gs::conformance
