#include <nlohmann/json.hpp>

#include "builder/from_gguf.hpp"
#include "gearshift/cpp/error.hpp"

namespace gs::checkpoint {
namespace {

constexpr std::pair<const char*, const char*> kGgufKeys[] = {
    {"block_count", "/num_hidden_layers"},
    {"context_length", "/max_position_embeddings"},
    {"embedding_length", "/hidden_size"},
    {"feed_forward_length", "/intermediate_size"},
    {"embedding_scale", "/embedding_multiplier"},
    {"residual_scale", "/residual_multiplier"},
    {"logit_scale", "/logits_scaling"},
    {"leading_dense_block_count", "/first_k_dense_replace"},
    {"nextn_predict_layers", "/num_nextn_predict_layers"},
    {"attention.head_count", "/num_attention_heads"},
    {"attention.head_count_kv", "/num_key_value_heads"},
    {"attention.key_length", "/head_dim"},
    {"attention.layer_norm_rms_epsilon", "/rms_norm_eps"},
    {"attention.layer_norm_epsilon", "/layer_norm_eps"},
    {"attention.causal", "/is_causal"},
    {"attention.scale", "/attention_multiplier"},
    {"attention.clamp_kqv", "/clip_qkv"},
    {"attention.sliding_window", "/sliding_window"},
    {"attention.sliding_window_pattern", "/sliding_window_pattern"},
    {"attention.q_lora_rank", "/q_lora_rank"},
    {"attention.kv_lora_rank", "/kv_lora_rank"},
    {"expert_count", "/num_local_experts"},
    {"expert_used_count", "/num_experts_per_tok"},
    {"expert_feed_forward_length", "/moe_intermediate_size"},
    {"expert_shared_count", "/n_shared_experts"},
    {"expert_group_count", "/n_group"},
    {"expert_group_used_count", "/topk_group"},
    {"expert_weights_scale", "/routed_scaling_factor"},
    {"expert_weights_norm", "/norm_topk_prob"},
    {"rope.freq_base", "/rope_theta"},
    {"rope.freq_base_swa", "/rope_local_base_freq"},
    {"rope.scaling.original_context_length", "/original_max_position_embeddings"},
    {"rope.scaling.type", "/rope_parameters/rope_type"},
    {"rope.scaling.factor", "/rope_parameters/factor"},
    {"rope.scaling.finetuned", "/rope_parameters/finetuned"},
    {"rope.scaling.attn_factor", "/rope_parameters/attention_factor"},
    {"rope.scaling.yarn_attn_factor", "/rope_parameters/attention_factor"},
    {"rope.scaling.yarn_beta_fast", "/rope_parameters/beta_fast"},
    {"rope.scaling.yarn_beta_slow", "/rope_parameters/beta_slow"},
    {"rope.scaling.yarn_truncate", "/rope_parameters/truncate"}};

// What a file of each architecture means where it is silent, if transformers would assume else.
constexpr const char* kGgufAssumptions = R"({
  "deepseek2": {"model_type": "deepseek_v3", "q_lora_rank": null, "n_group": 1, "topk_group": 1,
                "norm_topk_prob": false, "routed_scaling_factor": 1, "first_k_dense_replace": 0},
  "gemma3": {"model_type": "gemma3_text"},
  "gpt-oss": {"model_type": "gpt_oss", "rope_parameters": {"truncate": false}},
  "qwen3moe": {"model_type": "qwen3_moe", "norm_topk_prob": true}})";

// Removes a key that is worked into others. 0 if it is absent.
double TakeNumber(Json& settings, const char* key) {
  const Json value = settings.value(key, Json(0));
  Require(value.is_number(), "the key ", key, " must be a number");
  settings.erase(key);
  return value.get<double>();
}

double NumberAt(const Json& settings, const char* key) {
  const Json value = settings.value(key, Json());
  return value.is_number() ? value.get<double>() : 0;
}

int64_t RowsOf(const Checkpoint& file, const std::string& name) {
  const Shape* shape = file.ShapeOf(name);
  Require(shape != nullptr, "the tensor ", name, " is missing");
  return shape->size() > 1 ? shape->front() : 1;
}

Json FactorsIn(const Checkpoint& file, const std::string& name) {
  constexpr size_t kMaxFactors = 1 << 16;
  const Shape& shape = *file.ShapeOf(name);
  Require(shape.size() == 1 && CountElements(shape) <= kMaxFactors, "the tensor ", name,
          " has shape ", ShapeText(shape), ", but must be a short vector");
  return ValuesOf(file.Get(name, shape));
}

void AddGgufRope(const Checkpoint& file, Json& settings) {
  Json& rope = settings["rope_parameters"];
  if (rope.value("rope_type", Json()) == "none") rope = Json::object();
  if (file.Has("rope_freqs.weight")) rope["divisors"] = FactorsIn(file, "rope_freqs.weight");
  if (file.Has("rope_factors_short.weight") && file.Has("rope_factors_long.weight")) {
    rope["rope_type"] = "longrope";
    rope["short_factor"] = FactorsIn(file, "rope_factors_short.weight");
    rope["long_factor"] = FactorsIn(file, "rope_factors_long.weight");
  }
  if (!rope.contains("rope_type")) rope.erase("truncate");
}

void AddLatentSizes(Json& settings, double turned, double value_size) {
  const double key_size = TakeNumber(settings, "attention.key_length_mla");
  const double expanded_value_size = TakeNumber(settings, "attention.value_length_mla");
  settings["qk_rope_head_dim"] = turned;
  settings["qk_nope_head_dim"] =
      (key_size > 0 ? key_size : NumberAt(settings, "head_dim")) - turned;
  settings["v_head_dim"] = expanded_value_size > 0 ? expanded_value_size : value_size;
  constexpr double kSigmoid = 2;
  const bool is_sigmoid = TakeNumber(settings, "expert_gating_func") == kSigmoid;
  settings["scoring_func"] = is_sigmoid ? "sigmoid" : "softmax";
  if (const double tenth = TakeNumber(settings, "rope.scaling.yarn_log_multiplier"); tenth > 0) {
    settings["rope_parameters"].update({{"mscale", 10 * tenth}, {"mscale_all_dim", 10 * tenth}});
  }
  settings["num_hidden_layers"] =
      NumberAt(settings, "num_hidden_layers") - NumberAt(settings, "num_nextn_predict_layers");
}

void AddDecoderFacts(const Checkpoint& file, Json& settings) {
  const double heads = NumberAt(settings, "num_attention_heads");
  const double usual_size = heads > 0 ? std::floor(NumberAt(settings, "hidden_size") / heads) : 0;
  settings.emplace("head_dim", usual_size);
  settings.emplace("num_key_value_heads", heads);
  settings.emplace("sliding_window", nullptr);
  settings["tie_word_embeddings"] = !file.Has("output.weight");
  settings["attention_bias"] = file.Has("blk.0.attn_output.bias");
  settings["mlp_bias"] = file.Has("blk.0.ffn_down.bias");
  AddGgufRope(file, settings);

  const Json type = settings["model_type"];
  const double size = NumberAt(settings, "head_dim");
  const double turned = TakeNumber(settings, "rope.dimension_count");
  const double value_size = TakeNumber(settings, "attention.value_length");
  if (type == "deepseek_v3") {
    AddLatentSizes(settings, turned, value_size);
  } else if (turned > 0 && turned < size) {
    settings["partial_rotary_factor"] = (turned + 0.5) / size;  // Its product is rounded down.
  }
  if (type == "llama" && NumberAt(settings, "num_local_experts") > 0) {
    settings["model_type"] = "mixtral";
  }
  if (type == "gemma3_text") {
    // The scale of the scores is not stored, and the largest model, of 62 layers, has its own.
    const bool is_largest = NumberAt(settings, "num_hidden_layers") == 62;
    settings["query_pre_attn_scalar"] = is_largest ? usual_size : size;
  }
}

void AddEncoderFacts(const Checkpoint& file, Json& settings) {
  settings["type_vocab_size"] = RowsOf(file, "token_types.weight");
  settings.erase("attention.value_length");
  if (file.Has("cls.output.weight")) {
    settings["architectures"] = Json::array({"BertForSequenceClassification"});
    settings["num_labels"] = RowsOf(file, "cls.output.weight");
  }
}

std::string GgufArchitecture(const Checkpoint& file) {
  const Json name = file.config().value("general.architecture", Json());
  Require(name.is_string(), "the key general.architecture is missing");
  return name.get<std::string>();
}

}  // namespace

Json SettingsFromGguf(const Checkpoint& file) {
  const std::string architecture = GgufArchitecture(file);
  Json settings = Json::parse(kGgufAssumptions).value(architecture, Json::object());
  settings.emplace("model_type", architecture);
  settings.emplace("rope_parameters", Json::object());
  for (const auto& [full_key, value] : file.config().items()) {
    if (!full_key.starts_with(architecture + '.')) continue;
    const std::string key = full_key.substr(architecture.size() + 1);
    const auto* known =
        std::ranges::find(kGgufKeys, key, &std::pair<const char*, const char*>::first);
    if (known != std::end(kGgufKeys)) {
      settings[Json::json_pointer(known->second)] = value;
    } else if (!settings.contains(key)) {
      settings[key] = value;
    }
  }
  if (!file.Has("token_embd.weight")) return settings;
  settings["vocab_size"] = RowsOf(file, "token_embd.weight");
  if (architecture == "bert") {
    AddEncoderFacts(file, settings);
  } else {
    AddDecoderFacts(file, settings);
  }
  return settings;
}

bool HasAdjacentPairs(const Checkpoint& file) {
  if (!file.is_gguf()) return false;
  const std::string architecture = GgufArchitecture(file);
  return architecture == "llama" || architecture == "granite" || architecture == "granitemoe";
}

}  // namespace gs::checkpoint
