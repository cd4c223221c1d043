// Mistral is Llama with a window, and Mixtral is Mistral with experts.
#include "architectures/architectures.hpp"

namespace gs::arch {
namespace {

constexpr const char* kMistralDefaults = R"({
    "vocab_size": 32000, "hidden_size": 4096, "intermediate_size": 14336, "num_hidden_layers": 32,
    "num_attention_heads": 32, "num_key_value_heads": 8, "hidden_act": "silu",
    "max_position_embeddings": 131072})";

}  // namespace

void Mistral(Graph graph) {
  const Config config = graph.config();
  config.Defaults(kMistralDefaults);
  config.Defaults(R"({"rms_norm_eps": 1e-6, "sliding_window": 4096})");

  Decoder model(graph);
  while (model.NextLayer()) {
    model.Add(
        model.Attention(model.Norm("input_layernorm"), {.window = config.Count("sliding_window")}));
    model.Add(model.Mlp(model.Norm("post_attention_layernorm")));
  }
  model.Finish();
}

void Mixtral(Graph graph) {
  const Config config = graph.config();
  config.Defaults(kMistralDefaults);
  config.Defaults(R"({"rms_norm_eps": 1e-5, "rope_theta": 1e6, "num_experts_per_tok": 2})");
  graph.RenameTensors(".block_sparse_moe.", ".mlp.");
  graph.RenameTensors(".w1.", ".gate_proj.");
  graph.RenameTensors(".w3.", ".up_proj.");
  graph.RenameTensors(".w2.", ".down_proj.");

  Decoder model(graph);
  while (model.NextLayer()) {
    model.Add(
        model.Attention(model.Norm("input_layernorm"), {.window = config.Count("sliding_window")}));
    model.AddExperts(model.Norm("post_attention_layernorm"),
                     {.count = ExpertCount(config, 8),
                      .inner = config.Size("intermediate_size"),
                      .normalizes = true});
  }
  model.Finish();
}

}  // namespace gs::arch
