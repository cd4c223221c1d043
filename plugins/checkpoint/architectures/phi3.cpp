// Phi-3 is Llama with its matrices stored fused, and heads that may turn only in part.
#include "architectures/architectures.hpp"

namespace gs::arch {

void Phi3(Graph graph) {
  const Config config = graph.config();
  config.Defaults(R"({
    "vocab_size": 32064, "hidden_size": 3072, "intermediate_size": 8192, "num_hidden_layers": 32,
    "num_attention_heads": 32, "hidden_act": "silu", "max_position_embeddings": 4096,
    "original_max_position_embeddings": 4096, "rms_norm_eps": 1e-5})");
  config.Ignore({"full_attn_mod", "interpolate_factor"});
  graph.RenameTensors("mlp.up_proj", "mlp.gate_up_proj");  // As GGUF calls it.

  Decoder model(graph);
  while (model.NextLayer()) {
    model.Add(model.Attention(
        model.Norm("input_layernorm"),
        {.is_fused = true, .may_turn_partly = true, .window = config.Count("sliding_window")}));
    model.Add(model.Mlp(model.Norm("post_attention_layernorm"), {.is_fused = true}));
  }
  model.Finish();
}

}  // namespace gs::arch
