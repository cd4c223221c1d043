// What a graph's options mean for one model, with everything in the model's input order.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "gearshift/cpp/signature.hpp"
#include "gearshift/model.h"
#include "options/graph_options.hpp"

namespace gs::hybrid {

struct ShapePlan {
  std::vector<std::vector<gs_shape>> gears;  // Distinct, with a shape for each input.
  bool has_dynamic = true;

  // With no gears, the limits that an option may set for each input; otherwise empty.
  std::vector<std::optional<Extents>> limits;
  std::string_view limit_option;
};

ShapePlan PlanShapes(const GraphOptions& options, const gs_signature& signature, const Warn& warn);

inline std::span<const gs_port* const> InputsOf(const gs_signature& signature) {
  return {signature.inputs, signature.input_count};
}

std::vector<std::string_view> InputNames(const gs_signature& signature);

}  // namespace gs::hybrid
