// OLMoE has experts, and norms Q and K over all their heads together.
#include "architectures/architectures.hpp"

namespace gs::arch {

void Olmoe(Graph graph) {
  const Config config = graph.config();
  config.Defaults(R"({
    "vocab_size": 50304, "hidden_size": 2048, "intermediate_size": 2048, "num_hidden_layers": 16,
    "num_attention_heads": 16, "hidden_act": "silu", "max_position_embeddings": 4096,
    "rms_norm_eps": 1e-5, "num_experts_per_tok": 8})");
  const bool has_bias = config.Flag("attention_bias");
  AttentionOptions attention{
      .has_bias = has_bias, .has_output_bias = has_bias, .norm = QueryKeyNorm::kAllHeads};
  attention.clip = config.Positive("clip_qkv", attention.clip);

  Decoder model(graph);
  while (model.NextLayer()) {
    model.Add(model.Attention(model.Norm("input_layernorm"), attention));
    model.AddExperts(model.Norm("post_attention_layernorm"),
                     {.count = ExpertCount(config, 64),
                      .inner = config.Size("intermediate_size"),
                      .normalizes = config.Flag("norm_topk_prob")});
  }
  model.Finish();
}

}  // namespace gs::arch
