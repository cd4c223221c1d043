// gpt-oss: biases throughout, sinks, a window on every other layer, and experts that clamp.
#include "architectures/architectures.hpp"

namespace gs::arch {

void GptOss(Graph graph) {
  const Config config = graph.config();
  config.Defaults(R"({
    "vocab_size": 201088, "hidden_size": 2880, "intermediate_size": 2880, "num_hidden_layers": 36,
    "num_attention_heads": 64, "num_key_value_heads": 8, "head_dim": 64, "hidden_act": "silu",
    "max_position_embeddings": 131072, "rms_norm_eps": 1e-5, "attention_bias": true,
    "sliding_window": 128, "num_experts_per_tok": 4, "swiglu_alpha": 1.702, "swiglu_limit": 7,
    "rope_theta": 150000, "rope_parameters": {"rope_type": "yarn", "factor": 32, "truncate": false,
                                              "original_max_position_embeddings": 4096}})");
  config.Ignore({"experts_per_token"});  // It repeats num_experts_per_tok.
  graph.RenameTensors(".router.", ".gate.");
  graph.RenameTensors("_proj_bias", "_proj.bias");

  ExpertsOptions experts{.count = ExpertCount(config, 128),
                         .inner = config.Size("intermediate_size"),
                         .normalizes = true,
                         .flags = GS_LAYER_BIASED | GS_LAYER_INTERLEAVED,
                         .attributes = {{"swiglu_alpha", config.Positive("swiglu_alpha")},
                                        {"swiglu_beta", 1.0F},
                                        {"swiglu_limit", config.Positive("swiglu_limit")}}};
  if (!graph.is_gguf() && config.Text("quantization_config/quant_method") != "mxfp4") {
    experts.flags |= GS_LAYER_TRANSPOSED;
  }
  const bool has_bias = config.Flag("attention_bias");

  Decoder model(graph);
  while (model.NextLayer()) {
    model.Add(
        model.Attention(model.Norm("input_layernorm"), {.has_bias = has_bias,
                                                        .has_output_bias = has_bias,
                                                        .has_sinks = true,
                                                        .window = config.Count("sliding_window"),
                                                        .slides = model.layer() % 2 == 0}));
    model.AddExperts(model.Norm("post_attention_layernorm"), experts);
  }
  model.Finish();
}

}  // namespace gs::arch
