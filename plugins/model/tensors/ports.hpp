// A model's inputs and outputs.
#pragma once

#include <span>
#include <string>

#include "gearshift/model.h"

namespace gs::model {

using Ports = std::span<const gs_port* const>;

inline Ports InputPorts(const gs_signature& model) { return {model.inputs, model.input_count}; }
inline Ports OutputPorts(const gs_signature& model) { return {model.outputs, model.output_count}; }

// Such as [batch,?,384].
inline std::string DeclaredShape(const gs_port& port) {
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
