// Granite is Llama with four multipliers, and GraniteMoE is Granite with experts.
#include "architectures/architectures.hpp"

namespace gs::arch {
namespace {

Decoder StartGranite(Graph graph) {
  const Config config = graph.config();
  config.Defaults(R"({
    "vocab_size": 32000, "hidden_size": 4096, "intermediate_size": 11008, "num_hidden_layers": 32,
    "num_attention_heads": 32, "hidden_act": "silu", "max_position_embeddings": 2048,
    "rms_norm_eps": 1e-6})");
  return Decoder(graph, {.embedding_scale = config.Positive("embedding_multiplier", 1),
                         .branch_scale = config.Positive("residual_multiplier", 1),
                         .logit_scale = 1 / config.Positive("logits_scaling", 1)});
}

AttentionOptions GraniteAttention(Config config) {
  const bool has_bias = config.Flag("attention_bias");
  return {.has_bias = has_bias,
          .has_output_bias = has_bias,
          .scale = config.Positive("attention_multiplier", 1)};
}

}  // namespace

void Granite(Graph graph) {
  const Config config = graph.config();
  Decoder model = StartGranite(graph);
  while (model.NextLayer()) {
    model.Add(model.Attention(model.Norm("input_layernorm"), GraniteAttention(config)));
    model.Add(
        model.Mlp(model.Norm("post_attention_layernorm"), {.has_bias = config.Flag("mlp_bias")}));
  }
  model.Finish();
}

void GraniteMoe(Graph graph) {
  const Config config = graph.config();
  config.Defaults(R"({"num_experts_per_tok": 2})");
  graph.RenameTensors(".block_sparse_moe.", ".mlp.");
  graph.RenameTensors(".input_linear.", ".experts.gate_up_proj.");
  graph.RenameTensors(".output_linear.", ".experts.down_proj.");
  graph.RenameTensors(".router.layer.", ".gate.");
  graph.RenameTensors(".router.", ".gate.");

  Decoder model = StartGranite(graph);
  while (model.NextLayer()) {
    model.Add(model.Attention(model.Norm("input_layernorm"), GraniteAttention(config)));
    model.AddExperts(model.Norm("post_attention_layernorm"),
                     {.count = ExpertCount(config, 8),
                      .inner = config.Size("intermediate_size"),
                      .normalizes = true});
  }
  model.Finish();
}

}  // namespace gs::arch
