// A model's inputs and outputs, from the file's declarations to the signature.
#pragma once

#include <string>
#include <vector>

#include "gearshift/model.h"
#include "graph/graph.hpp"

namespace gs::onnx {
class Type;
}

namespace gs::lowering {

struct DeclaredPort {
  std::string name;
  Value form;                        // Its type is 0 if the file gives none that we know.
  std::vector<std::string> symbols;  // One per axis, or none.
};

DeclaredPort ReadPort(const std::string& name, const onnx::Type& type);

// False if the declaration contradicts the type.
bool MayGive(const DeclaredPort& output, const Value& inferred);

// Exporters often declare the sizes of their sample run, so only the names are kept.
void CompleteOutput(DeclaredPort& output, const Value& inferred);

// It borrows the names.
gs_port PortOf(const DeclaredPort& declared);

}  // namespace gs::lowering
