// From a local path and the options checkpoint.* to a graph.
#pragma once

#include "gearshift/cpp/host.hpp"
#include "source/built_graph.hpp"

namespace gs::checkpoint {

enum class Narrowing : uint8_t { kStored, kQ8, kQ4 };

struct SourceOptions {
  GraphOptions graph;
  Narrowing weights = Narrowing::kStored;
  bool has_random_weights = false;
};

// Passes over the options of others.
SourceOptions ReadSourceOptions(Host host, gs_options given);

// Opens the checkpoint at a local path, and gives its graph with all of its facts.
BuiltGraph OpenAsGraph(Host host, const std::string& path, const FileOpener& open,
                       const SourceOptions& options);

}  // namespace gs::checkpoint
