// What stands behind gs_graph_builder, for one call of an architecture.
#pragma once

#include <map>
#include <utility>

#include "builder/named_tensors.hpp"
#include "builder/rope.hpp"
#include "builder/settings.hpp"
#include "builder/skeleton.hpp"
#include "gearshift/cpp/architecture/graph.hpp"

namespace gs::checkpoint {

struct Builder : gs_graph_builder {
  Builder(const Checkpoint& read, const GraphOptions& chosen);

  // The builder's own additions are written as an architecture's are.
  arch::Graph graph() { return arch::Graph(this); }

  const Checkpoint& checkpoint;
  const GraphOptions& options;
  Settings settings;  // Before the tensors, since a GGUF file keeps some settings among them.
  NamedTensors tensors;
  Skeleton skeleton;
  std::map<std::pair<int64_t, bool>, std::pair<Rope, gs_value>> ropes;  // By head size and window.
  BuiltGraph built;
};

// layers.cpp
gs_value AddEmbedding(Builder& builder, const gs_embedding_layer& layer);
gs_value AddLinear(Builder& builder, const gs_linear_layer& layer);
gs_value AddExperts(Builder& builder, const gs_experts_layer& layer);
gs_rope AddRope(Builder& builder, int64_t head_size, bool has_window);
gs_value AddAttention(Builder& builder, const gs_attention_layer& layer);

// endings.cpp
void FinishGraph(Builder& builder, const gs_graph_ending& ending);

// sentence_modules.cpp: what sentence-transformers does around an encoder.
struct SentenceOutput {
  gs_value value;
  int64_t size;
};
SentenceOutput AddSentenceModules(Builder& builder, SentenceOutput tokens);
gs_value AddScoreActivation(Builder& builder, SentenceOutput logits);
int64_t SentenceLengthLimit(const Checkpoint& checkpoint, int64_t positions);

}  // namespace gs::checkpoint
