// From an ONNX file to a compute graph.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "caller_memory.hpp"
#include "gearshift/cpp/options.hpp"
#include "graph/graph.hpp"
#include "graph/refusals.hpp"
#include "onnx/declared_port.hpp"
#include "onnx/skeleton.hpp"

namespace gs::lowering {

// The newest standard opset whose operators have been checked against ours.
inline constexpr int64_t kLastOpset = 28;

// An input that has an initializer, which a run may replace.
struct DefaultInput {
  DeclaredPort port;
  ValueId weight;
};

struct ImportedModel {
  std::string name;
  OptionList description;  // As in gs_signature, and so is the next.
  OptionList metadata;
  Graph graph;  // Sorted, with unique node names. Only inputs and constants have types.
  std::vector<DeclaredPort> inputs;
  std::vector<DeclaredPort> outputs;
  std::vector<DefaultInput> defaults;
  // The model's own, its external data in the order of their locations, and what its source reads.
  std::vector<std::shared_ptr<const SourceFile>> files;
  std::shared_ptr<Provenance> provenance;  // Null for an ONNX file.
  std::vector<std::string> unused_files;   // Supplied by the caller, and named by no tensor.
};

// Throws if the file is damaged. A tensor that is merely unsupported is left without a type, and
// noted in refusals. A skeleton is read in place of the file, and must outlive the constants.
ImportedModel ImportModel(const gs_model_source& source, const Skeleton* skeleton,
                          const CallerMemory& callers, FileAccess access, Refusals& refusals);

// For messages.
inline const char* NameOf(const gs_model_source& source) {
  return source.path != nullptr ? source.path : "the model in memory";
}

}  // namespace gs::lowering
