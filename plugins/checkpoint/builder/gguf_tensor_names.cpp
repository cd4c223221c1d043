#include <span>

#include "builder/from_gguf.hpp"

namespace gs::checkpoint {
namespace {

// GGUF's name, and transformers'. Neither has its layer, nor ".weight" or ".bias".
using ModuleName = std::pair<std::string_view, std::string_view>;

constexpr ModuleName kDecoderModules[] = {{"token_embd", "embed_tokens"},
                                          {"output_norm", "norm"},
                                          {"output", "lm_head"},
                                          {"attn_norm", "input_layernorm"},
                                          {"attn_q", "self_attn.q_proj"},
                                          {"attn_k", "self_attn.k_proj"},
                                          {"attn_v", "self_attn.v_proj"},
                                          {"attn_qkv", "self_attn.qkv_proj"},
                                          {"attn_output", "self_attn.o_proj"},
                                          {"attn_q_norm", "self_attn.q_norm"},
                                          {"attn_k_norm", "self_attn.k_norm"},
                                          {"attn_q_a", "self_attn.q_a_proj"},
                                          {"attn_q_a_norm", "self_attn.q_a_layernorm"},
                                          {"attn_q_b", "self_attn.q_b_proj"},
                                          {"attn_kv_a_mqa", "self_attn.kv_a_proj_with_mqa"},
                                          {"attn_kv_a_norm", "self_attn.kv_a_layernorm"},
                                          {"attn_kv_b", "self_attn.kv_b_proj"},
                                          {"attn_k_b", "self_attn.k_b_proj"},
                                          {"attn_v_b", "self_attn.v_b_proj"},
                                          {"post_attention_norm", "post_attention_layernorm"},
                                          {"ffn_norm", "post_attention_layernorm"},
                                          {"post_ffw_norm", "post_feedforward_layernorm"},
                                          {"ffn_gate", "mlp.gate_proj"},
                                          {"ffn_up", "mlp.up_proj"},
                                          {"ffn_down", "mlp.down_proj"},
                                          {"ffn_gate_inp", "mlp.gate"},
                                          {"ffn_gate_exps", "mlp.experts.gate_proj"},
                                          {"ffn_up_exps", "mlp.experts.up_proj"},
                                          {"ffn_gate_up_exps", "mlp.experts.gate_up_proj"},
                                          {"ffn_down_exps", "mlp.experts.down_proj"},
                                          {"ffn_gate_shexp", "mlp.shared_experts.gate_proj"},
                                          {"ffn_up_shexp", "mlp.shared_experts.up_proj"},
                                          {"ffn_down_shexp", "mlp.shared_experts.down_proj"}};

// Tensors of a layer that transformers does not keep as a module's weight or bias.
constexpr ModuleName kBareTensors[] = {{"attn_sinks.weight", "self_attn.sinks"},
                                       {"exp_probs_b.bias", "mlp.gate.e_score_correction_bias"}};

constexpr ModuleName kEncoderModules[] = {{"token_embd", "embeddings.word_embeddings"},
                                          {"token_types", "embeddings.token_type_embeddings"},
                                          {"position_embd", "embeddings.position_embeddings"},
                                          {"token_embd_norm", "embeddings.LayerNorm"},
                                          {"attn_q", "attention.self.query"},
                                          {"attn_k", "attention.self.key"},
                                          {"attn_v", "attention.self.value"},
                                          {"attn_qkv", "attention.self.qkv_proj"},
                                          {"attn_output", "attention.output.dense"},
                                          {"attn_output_norm", "attention.output.LayerNorm"},
                                          {"ffn_up", "intermediate.dense"},
                                          {"ffn_down", "output.dense"},
                                          {"layer_output_norm", "output.LayerNorm"},
                                          {"cls", "pooler.dense"},
                                          {"cls.output", "classifier"}};

std::string_view Translated(std::span<const ModuleName> names, std::string_view name) {
  const auto found = std::ranges::find(names, name, &ModuleName::first);
  return found != names.end() ? found->second : name;
}

}  // namespace

std::string TensorNameFromGguf(const Checkpoint& file, const std::string& stored) {
  constexpr std::string_view kBlock = "blk.";
  const bool is_encoder = file.Has("token_embd_norm.weight") && file.Has("position_embd.weight");
  std::string_view rest = stored;
  std::string_view block;
  std::string layer;
  if (const size_t dot = rest.find('.', kBlock.size());
      rest.starts_with(kBlock) && dot != std::string_view::npos) {
    block = rest.substr(0, dot + 1);
    layer = StrCat(is_encoder ? "encoder.layer." : "layers.", block.substr(kBlock.size()));
    rest.remove_prefix(block.size());
  }
  if (const std::string_view bare = Translated(kBareTensors, rest); bare != rest) {
    return StrCat(layer, bare);
  }
  const std::string_view name = rest.substr(0, rest.rfind('.'));
  const std::string_view suffix = rest.substr(name.size());
  if (is_encoder) return StrCat(layer, Translated(kEncoderModules, name), suffix);
  if (name == "ffn_norm" && file.Has(StrCat(block, "post_attention_norm.weight"))) {
    return StrCat(layer, "pre_feedforward_layernorm", suffix);
  }
  return StrCat(layer, Translated(kDecoderModules, name), suffix);
}

}  // namespace gs::checkpoint
