// Compiled graphs as a Protobuf message, and back. It knows no operator, attribute name or pass.
// What follows from a graph and its tasks without any choice (signals, offsets, launch plans) is
// not stored, but worked out again.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "cache/cache_file.hpp"
#include "compile/compiled_graph.hpp"

namespace gs::lowering {

// sources are the model's own constants, which a plan only refers to. Any other constant is
// appended to parts, which are to become the entry's file.
std::string EncodeProgram(const CompiledGraphs& entries, std::span<const std::string> weight_keys,
                          std::span<const ConstantPtr> sources, const Target& target,
                          std::vector<Bytes>& parts);

struct DecodedProgram {
  CompiledGraphs entries;
  std::vector<std::string> weight_keys;
};

DecodedProgram DecodeProgram(Bytes plan, const CacheFile& file,
                             std::span<const ConstantPtr> sources, const Target& target,
                             HostResourceCenter& resources);

std::string EncodeOutputs(std::span<const Value> outputs);
std::vector<Value> DecodeOutputs(Bytes message);

}  // namespace gs::lowering
