// Reads ports and signatures, also those of an older lowering.
#pragma once

#include <algorithm>
#include <span>

#include "gearshift/cpp/tensor.hpp"
#include "gearshift/model.h"

namespace gs {

inline constexpr uint32_t kPortHoldsItems = GS_PORT_SEQUENCE | GS_PORT_OPTIONAL;

// True if it has any of them.
inline bool PortHas(const gs_port& port, uint32_t flags) {
  return GS_HAS(gs_port, &port, item_type) && (port.flags & flags) != 0;
}

// Names are only hints, so two sizes that share one need not be equal.
inline bool PortTakes(const gs_port& port, const gs_shape& shape) {
  const auto fits = [](int64_t size, int64_t wanted) {
    return wanted < 0 ? size >= 0 : size == wanted;
  };
  return std::ranges::equal(shape, port.shape, fits) ||
         (PortHas(port, GS_PORT_ANY_RANK) && IsStatic(shape));
}

inline std::span<const gs_port* const> DefaultsOf(const gs_signature& signature) {
  if (!GS_HAS(gs_signature, &signature, default_count)) return {};
  return {signature.defaults, signature.default_count};
}

}  // namespace gs
