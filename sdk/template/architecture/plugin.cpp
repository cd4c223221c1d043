// The architecture of checkpoints whose config.json has the model_type "late_norms". It starts as
// OLMo 2: a Llama that norms Q and K, and each branch after it instead of before.
#include "gearshift/cpp/plugin.hpp"

#include "gearshift/cpp/architecture/decoder.hpp"

namespace {

void Build(gs::arch::Graph graph) {
  const gs::arch::Config config = graph.config();
  config.Defaults(R"({"hidden_act": "silu", "rms_norm_eps": 1e-5})");
  const bool has_bias = config.Flag("attention_bias");
  const gs::arch::AttentionOptions attention{
      .has_bias = has_bias, .has_output_bias = has_bias, .norm = gs::arch::QueryKeyNorm::kAllHeads};

  gs::arch::Decoder model(graph);
  while (model.NextLayer()) {
    model.Add(model.Norm("post_attention_layernorm", model.Attention(model.Stream(), attention)));
    model.Add(model.Norm("post_feedforward_layernorm", model.Mlp(model.Stream())));
  }
  model.Finish();
}

}  // namespace

GS_PLUGIN(gs::arch::Offer<Build>("architecture.late_norms"))
