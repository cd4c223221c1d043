// Gemma 3's text model: norms around each branch, and a window on five layers in six.
#include "architectures/architectures.hpp"

namespace gs::arch {

void Gemma3(Graph graph) {
  const Config config = graph.config();
  config.Defaults(R"({
    "vocab_size": 262208, "hidden_size": 2304, "intermediate_size": 9216, "num_hidden_layers": 26,
    "num_attention_heads": 8, "num_key_value_heads": 4, "head_dim": 256,
    "hidden_activation": "gelu_pytorch_tanh", "max_position_embeddings": 131072,
    "rms_norm_eps": 1e-6, "tie_word_embeddings": true, "query_pre_attn_scalar": 256,
    "sliding_window": 4096, "sliding_window_pattern": 6, "rope_theta": 1e6,
    "rope_local_base_freq": 1e4})");
  config.Ignore({"hidden_act"});
  graph.IgnoreTensors("vision_tower.");
  graph.IgnoreTensors("multi_modal_projector.");

  const bool has_bias = config.Flag("attention_bias");
  AttentionOptions attention{.has_bias = has_bias,
                             .has_output_bias = has_bias,
                             .norm = QueryKeyNorm::kEachHead,
                             .scale = 1 / std::sqrt(config.Positive("query_pre_attn_scalar")),
                             .window = config.Count("sliding_window")};
  Decoder model(graph, {.embedding_scale = std::sqrt(config.Positive("hidden_size")),
                        .logit_softcap = config.Positive("final_logit_softcapping", 0),
                        .norm_offset = graph.is_gguf() ? 0.0F : 1.0F,  // GGUF has added it.
                        .activation_key = "hidden_activation"});
  while (model.NextLayer()) {
    attention.slides = (model.layer() + 1) % config.Size("sliding_window_pattern", 6) != 0;
    const Branch attended = model.Attention(model.Norm("input_layernorm"), attention);
    model.Add(model.Norm("post_attention_layernorm", attended));
    const Branch mixed = model.Mlp(model.Norm("pre_feedforward_layernorm"));
    model.Add(model.Norm("post_feedforward_layernorm", mixed));
  }
  model.Finish();
}

}  // namespace gs::arch
