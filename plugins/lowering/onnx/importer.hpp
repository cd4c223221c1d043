// From an ONNX file to a compute graph.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "caller_memory.hpp"
#include "graph/graph.hpp"
#include "graph/refusals.hpp"
#include "onnx/skeleton.hpp"

namespace gs::lowering {

// The newest standard opset whose operators have been checked against ours.
inline constexpr int64_t kLastOpset = 27;

// An input or output as the file declares it.
struct DeclaredPort {
  std::string name;
  gs_type type = 0;
  gs_shape shape{};
  std::vector<std::string> symbols;  // One per axis.
};

struct ImportedModel {
  std::string name;
  Graph graph;  // Sorted, with unique node names. Only inputs and constants have types.
  std::vector<DeclaredPort> inputs;
  std::vector<DeclaredPort> outputs;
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
