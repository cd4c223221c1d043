// The inputs and outputs that every checkpoint of a kind has, and the length of its context.
#include <algorithm>

#include "builder/builder.hpp"

namespace gs::checkpoint {
namespace {

int64_t WholeTokens(double length) {
  return static_cast<int64_t>(std::min<double>(length, INT32_MAX));
}

// A context may be longer than the one that a model was trained on, since transformers allows it.
int64_t DecoderContext(const Builder& builder, int64_t trained) {
  const int64_t wanted = builder.options.context;
  int64_t limit = INT32_MAX;
  for (const auto& [key, entry] : builder.ropes) {
    const Rope& rope = entry.first;
    trained = std::max(trained, WholeTokens(rope.reach));
    if (rope.limit == 0) continue;
    limit = std::min(limit, WholeTokens(rope.limit));
    RequireSupport(wanted <= limit, "a context of ", wanted, " tokens is not supported: beyond ",
                   limit, ", rope of the kind '", rope.kind, "' changes all earlier keys");
  }
  return wanted > 0 ? wanted : std::min(trained, limit);
}

void FinishDecoder(Builder& builder, const gs_graph_ending& ending) {
  const arch::Graph graph = builder.graph();
  const GraphOptions& options = builder.options;
  const int64_t limit =
      std::min(ending.result_size, options.vocabulary > 0 ? options.vocabulary : INT32_MAX);
  const int64_t count = std::min(options.candidates, limit);
  const auto top = graph.Emit("gearshift.TopCandidates", {ending.result},
                              {{"count", count}, {"limit", limit}}, 3);
  const gs_value whole = graph.Op("Gather", {ending.result, graph.Input("whole")});

  Skeleton& skeleton = builder.skeleton;
  skeleton.Output("top_ids", top[0], GS_INT32, "picks", {count});
  skeleton.Output("top_logits", top[1], GS_FLOAT32, "picks", {count});
  skeleton.Output("log_sum", top[2], GS_FLOAT32, "picks", {});
  skeleton.Output("logits", whole, GS_FLOAT32, "whole", {ending.result_size});
  skeleton.Finish({{"ids", {"tokens"}},
                   {"positions", {"tokens"}},
                   {"sequences", {"tokens"}},
                   {"page_tables", {"rows", "pages"}},
                   {"picks", {"picks"}},
                   {"whole", {"whole"}}},
                  builder.built);
  builder.built.info.context = DecoderContext(builder, ending.context);
}

void FinishEncoder(Builder& builder, const gs_graph_ending& ending) {
  const bool embeds = ending.kind == GS_CHECKPOINT_EMBEDDER;
  SentenceOutput output{ending.result, ending.result_size};
  if (embeds) {
    output = AddSentenceModules(builder, output);
  } else {
    output.value = AddScoreActivation(builder, output);
  }
  builder.skeleton.Output(embeds ? "embeddings" : "scores", output.value, GS_FLOAT32, "sequences",
                          {output.size});
  builder.skeleton.Finish({{"ids", {"tokens"}},
                           {"types", {"tokens"}},
                           {"positions", {"tokens"}},
                           {"starts", {"starts"}}},
                          builder.built);

  const int64_t wanted = builder.options.context;
  Require(wanted <= ending.context, "a context of ", wanted,
          " tokens is too long: the model has positions for ", ending.context);
  const int64_t usual = SentenceLengthLimit(builder.checkpoint, ending.context);
  builder.built.info.context = wanted > 0 ? wanted : usual;
  builder.built.info.output_size = output.size;
}

}  // namespace

void FinishGraph(Builder& builder, const gs_graph_ending& ending) {
  gs_checkpoint_info& info = builder.built.info;
  Require(info.kind == 0, "the architecture finishes its graph twice");
  Require(ending.kind >= GS_CHECKPOINT_DECODER && ending.kind <= GS_CHECKPOINT_RERANKER,
          "the architecture is of the unknown kind ", ending.kind);
  info.kind = ending.kind;
  info.vocabulary = ending.vocabulary;
  info.layers = ending.layers;
  if (ending.kind == GS_CHECKPOINT_DECODER) {
    FinishDecoder(builder, ending);
  } else {
    FinishEncoder(builder, ending);
  }
}

}  // namespace gs::checkpoint
