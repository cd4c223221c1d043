// A model's inputs and outputs.
#pragma once

#include <span>
#include <string>

#include "gearshift/cpp/signature.hpp"
#include "gearshift/cpp/tensor.hpp"

namespace gs::model {

using Ports = std::span<const gs_port* const>;

inline Ports InputPorts(const gs_signature& model) { return {model.inputs, model.input_count}; }
inline Ports OutputPorts(const gs_signature& model) { return {model.outputs, model.output_count}; }

// Such as "float32" or "sequence of int64".
inline std::string PortType(const gs_port& port) {
  if (!PortHas(port, kPortHoldsItems)) return TypeName(port.type);
  return StrCat(PortHas(port, GS_PORT_OPTIONAL) ? "optional " : "",
                PortHas(port, GS_PORT_SEQUENCE) ? "sequence of " : "", TypeName(port.item_type));
}

// Such as [batch,?,384].
inline std::string DeclaredShape(const gs_port& port) {
  if (PortHas(port, GS_PORT_ANY_RANK | kPortHoldsItems)) return "[...]";
  std::string text = "[";
  for (size_t axis = 0; axis < port.shape.rank; ++axis) {
    const int64_t size = port.shape.sizes[axis];
    const char* open = *port.symbols[axis] != '\0' ? port.symbols[axis] : "?";
    text += axis > 0 ? "," : "";
    text += size >= 0 ? std::to_string(size) : open;
  }
  return text + "]";
}

}  // namespace gs::model
