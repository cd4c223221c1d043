// DeepSeek-V3: latent attention, experts chosen by groups, and a shared expert beside them.
#include "architectures/architectures.hpp"

namespace gs::arch {
namespace {

// Pages hold a token's latent and its one turned key, and not the heads that expand from them. So
// the keys' expansion is applied to the query instead, and the values' after attention.
class LatentAttention {
 public:
  LatentAttention(Graph graph, const Decoder& model)
      : graph_(graph), config_(graph.config()), model_(model) {}

  Branch operator()(Value x) const {
    const auto [plain_query, rope_query] =
        graph_.Split(graph_.Reshape(Query(x), {-1, heads_, plain_ + turned_}), plain_, turned_);
    const Matrix compress{Name("kv_a_proj_with_mqa"), rank_ + turned_, GS_MATRIX_VALUE};
    const auto [compressed, rope_key] = graph_.Split(
        graph_.Linear(x, model_.hidden(), {compress}, {.has_bias = has_bias_}), rank_, turned_);
    const Value latent = model_.Norm("self_attn.kv_a_layernorm", compressed, rank_, kEpsilon);

    const gs_rope rope = graph_.Rope(turned_);
    RequireSupport(rope.is_partial == 0, "the setting partial_rotary_factor is not supported");
    const auto turned =
        graph_.Emit("gearshift.RotaryHeads",
                    {graph_.Concat({graph_.Reshape(rope_query, {-1, heads_ * turned_}), rope_key}),
                     graph_.Input("positions"), rope.frequencies},
                    {{"heads", heads_},
                     {"kv_heads", 1},
                     {"interleaved", config_.Flag("rope_interleave")},
                     {"magnitude", rope.magnitude}},
                    2);

    const auto [to_latent, to_values] = Expansions();
    const Value query = graph_.Concat(
        {ForEachHead(plain_query, to_latent), graph_.Reshape(turned[0], {-1, heads_, turned_})});
    const double scale = rope.all_dimensions_scale * rope.all_dimensions_scale /
                         std::sqrt(static_cast<double>(plain_ + turned_));
    const Value context = graph_.Attention({sizeof(gs_attention_layer),
                                            graph_.Reshape(query, {-1, heads_ * (rank_ + turned_)}),
                                            graph_.Concat({latent, turned[1]}), latent, GS_NO_VALUE,
                                            heads_, 1, rank_ + turned_, rank_, 0, scale});
    const Value values = ForEachHead(graph_.Reshape(context, {-1, heads_, rank_}), to_values);
    return {graph_.Reshape(values, {-1, heads_ * value_}),
            heads_ * value_,
            {Name("o_proj"), model_.hidden(), GS_MATRIX_ATTENTION_OUTPUT},
            has_bias_};
  }

 private:
  static constexpr float kEpsilon = 1e-6F;  // The inner norms take no notice of rms_norm_eps.

  std::string Name(const char* name) const { return model_.Name("self_attn.") + name; }

  Value Query(Value x) const {
    const int64_t rows = heads_ * (plain_ + turned_);
    const int64_t rank = config_.Count("q_lora_rank");
    if (rank == 0) {
      return graph_.Linear(x, model_.hidden(), {{Name("q_proj"), rows, GS_MATRIX_QUERY}});
    }
    const Value compressed = graph_.Linear(
        x, model_.hidden(), {{Name("q_a_proj"), rank, GS_MATRIX_QUERY}}, {.has_bias = has_bias_});
    return graph_.Linear(model_.Norm("self_attn.q_a_layernorm", compressed, rank, kEpsilon), rank,
                         {{Name("q_b_proj"), rows, GS_MATRIX_QUERY}});
  }

  // [heads, plain, rank] and [heads, rank, value]. Newer GGUF files hold them apart.
  std::pair<Value, Value> Expansions() const {
    const auto swapped = [this](Value matrices) { return graph_.Transpose(matrices, {0, 2, 1}); };
    if (graph_.HasTensor(Name("k_b_proj.weight"))) {
      return {swapped(graph_.Floats(Name("k_b_proj.weight"), {heads_, rank_, plain_})),
              swapped(graph_.Floats(Name("v_b_proj.weight"), {heads_, value_, rank_}))};
    }
    const Value both = graph_.Floats(Name("kv_b_proj.weight"), {heads_ * (plain_ + value_), rank_});
    const auto [keys, values] =
        graph_.Split(graph_.Reshape(both, {heads_, plain_ + value_, rank_}), plain_, value_, 1);
    return {keys, swapped(values)};
  }

  // [tokens, heads, in] times [heads, in, out]
  Value ForEachHead(Value x, Value matrices) const {
    return graph_.Transpose(graph_.Op("MatMul", {graph_.Transpose(x, {1, 0, 2}), matrices}),
                            {1, 0, 2});
  }

  Graph graph_;
  Config config_;
  const Decoder& model_;
  int64_t heads_ = config_.Size("num_attention_heads");
  int64_t rank_ = config_.Size("kv_lora_rank");
  int64_t plain_ = config_.Size("qk_nope_head_dim");
  int64_t turned_ = config_.Size("qk_rope_head_dim");
  int64_t value_ = config_.Size("v_head_dim");
  bool has_bias_ = config_.Flag("attention_bias");
};

}  // namespace

void DeepseekV3(Graph graph) {
  const Config config = graph.config();
  config.Defaults(R"({
    "vocab_size": 129280, "hidden_size": 7168, "intermediate_size": 18432, "num_hidden_layers": 61,
    "num_attention_heads": 128, "hidden_act": "silu", "max_position_embeddings": 4096,
    "rms_norm_eps": 1e-6, "kv_lora_rank": 512, "q_lora_rank": 1536, "qk_nope_head_dim": 128,
    "qk_rope_head_dim": 64, "v_head_dim": 128, "rope_interleave": true, "first_k_dense_replace": 3,
    "moe_intermediate_size": 2048, "n_routed_experts": 256, "n_shared_experts": 1,
    "num_experts_per_tok": 8, "n_group": 8, "topk_group": 4, "norm_topk_prob": true,
    "routed_scaling_factor": 2.5})");
  config.Expect("scoring_func", "sigmoid");
  config.Expect("topk_method", "noaux_tc");
  RequireSupport(config.Size("moe_layer_freq", 1) == 1, "the setting moe_layer_freq must be 1");
  config.Ignore({"head_dim", "qk_head_dim", "num_key_value_heads"});
  // The layers that guess further tokens come after the last.
  const int64_t guessing = std::max(
      {config.Count("num_nextn_predict_layers"), config.Count("num_mtp_layers"), int64_t{1}});
  for (int64_t i = 0; i < std::min(guessing, Config::kMaxLayers); ++i) {
    graph.IgnoreTensors(StrCat("layers.", config.Layers() + i, '.'));
  }

  ExpertsOptions experts{.count = ExpertCount(config, config.Size("n_routed_experts")),
                         .inner = config.Size("moe_intermediate_size"),
                         .normalizes = config.Flag("norm_topk_prob"),
                         .scale = config.Positive("routed_scaling_factor"),
                         .attributes = {{"score", "sigmoid"},
                                        {"groups", config.Size("n_group", 1)},
                                        {"kept_groups", config.Size("topk_group", 1)}}};
  const MlpOptions shared{.name = "mlp.shared_experts",
                          .inner = experts.inner * config.Count("n_shared_experts")};

  Decoder model(graph);
  const LatentAttention attention(graph, model);
  while (model.NextLayer()) {
    model.Add(attention(model.Norm("input_layernorm")));
    const Value x = model.Norm("post_attention_layernorm");
    if (model.layer() < config.Count("first_k_dense_replace")) {
      model.Add(model.Mlp(x));
      continue;
    }
    if (shared.inner > 0) model.Add(model.Mlp(x, shared));
    experts.choice_bias =
        graph.Floats(model.Name("mlp.gate.e_score_correction_bias"), {experts.count});
    model.AddExperts(x, experts);
  }
  model.Finish();
}

}  // namespace gs::arch
