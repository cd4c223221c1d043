// Qwen2 has biases on Q, K and V. Qwen3 norms each head of Q and K instead, and may have experts.
#include "architectures/architectures.hpp"

namespace gs::arch {
namespace {

// Earlier defaults win, so an architecture's own come before these.
constexpr const char* kQwenDefaults = R"({
    "vocab_size": 151936, "hidden_size": 4096, "intermediate_size": 22016, "num_hidden_layers": 32,
    "num_attention_heads": 32, "num_key_value_heads": 32, "hidden_act": "silu",
    "max_position_embeddings": 32768, "rms_norm_eps": 1e-6, "sliding_window": 4096,
    "max_window_layers": 28})";

int64_t QwenWindow(Config config) {
  const int64_t window = config.Count("sliding_window");
  return config.Flag("use_sliding_window") ? window : 0;
}

AttentionOptions Qwen3Attention(Config config) {
  const bool has_bias = config.Flag("attention_bias");
  return {.has_bias = has_bias,
          .has_output_bias = has_bias,
          .norm = QueryKeyNorm::kEachHead,
          .window = QwenWindow(config)};
}

void DenseQwen(Graph graph, AttentionOptions attention) {
  Decoder model(graph);
  while (model.NextLayer()) {
    attention.slides = model.layer() >= graph.config().Count("max_window_layers");
    model.Add(model.Attention(model.Norm("input_layernorm"), attention));
    model.Add(model.Mlp(model.Norm("post_attention_layernorm")));
  }
  model.Finish();
}

bool QwenLayerHasExperts(Config config, int64_t layer) {
  for (int64_t i = 0; i < config.Length("mlp_only_layers"); ++i) {
    if (config.Count(StrCat("mlp_only_layers/", i)) == layer) return false;
  }
  return (layer + 1) % config.Size("decoder_sparse_step", 1) == 0;
}

}  // namespace

void Qwen2(Graph graph) {
  graph.config().Defaults(kQwenDefaults);
  DenseQwen(graph, {.has_bias = true, .window = QwenWindow(graph.config())});
}

void Qwen3(Graph graph) {
  graph.config().Defaults(R"({"head_dim": 128})");
  graph.config().Defaults(kQwenDefaults);
  DenseQwen(graph, Qwen3Attention(graph.config()));
}

void Qwen3Moe(Graph graph) {
  const Config config = graph.config();
  config.Defaults(R"({
    "hidden_size": 2048, "intermediate_size": 6144, "num_hidden_layers": 24,
    "num_key_value_heads": 4, "moe_intermediate_size": 768, "num_experts_per_tok": 8})");
  config.Defaults(kQwenDefaults);
  config.Ignore({"max_window_layers"});
  const ExpertsOptions experts{.count = ExpertCount(config, 128),
                               .inner = config.Size("moe_intermediate_size"),
                               .normalizes = config.Flag("norm_topk_prob")};

  Decoder model(graph);
  while (model.NextLayer()) {
    model.Add(model.Attention(model.Norm("input_layernorm"), Qwen3Attention(config)));
    const Value x = model.Norm("post_attention_layernorm");
    if (QwenLayerHasExperts(config, model.layer())) {
      model.AddExperts(x, experts);
    } else {
      model.Add(model.Mlp(x));
    }
  }
  model.Finish();
}

}  // namespace gs::arch
