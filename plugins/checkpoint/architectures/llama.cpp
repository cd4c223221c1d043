// Llama, which the other decoders vary.
#include "architectures/architectures.hpp"

namespace gs::arch {

void Llama(Graph graph) {
  const Config config = graph.config();
  config.Defaults(R"({
    "vocab_size": 32000, "hidden_size": 4096, "intermediate_size": 11008, "num_hidden_layers": 32,
    "num_attention_heads": 32, "hidden_act": "silu", "max_position_embeddings": 2048,
    "rms_norm_eps": 1e-6})");
  const bool has_bias = config.Flag("attention_bias");

  Decoder model(graph);
  while (model.NextLayer()) {
    model.Add(model.Attention(model.Norm("input_layernorm"),
                              {.has_bias = has_bias, .has_output_bias = has_bias}));
    model.Add(
        model.Mlp(model.Norm("post_attention_layernorm"), {.has_bias = config.Flag("mlp_bias")}));
  }
  model.Finish();
}

}  // namespace gs::arch
