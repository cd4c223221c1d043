// The parts of a decoder in Llama's mould, around the stream of hidden states that each adds to.
//
//   Decoder model(graph);
//   while (model.NextLayer()) {
//     model.Add(model.Attention(model.Norm("input_layernorm")));
//     model.Add(model.Mlp(model.Norm("post_attention_layernorm")));
//   }
//   model.Finish();
#pragma once

#include <limits>

#include "gearshift/cpp/architecture/graph.hpp"

namespace gs::arch {

struct DecoderOptions {
  float embedding_scale = 1;
  float branch_scale = 1;  // Of all that is added to the stream.
  float logit_scale = 1;
  float logit_softcap = 0;  // 0: none.
  float norm_offset = 0;    // Is added to the weights of every norm.
  const char* activation_key = "hidden_act";
};

enum class QueryKeyNorm : uint8_t { kNone, kEachHead, kAllHeads };

struct AttentionOptions {
  bool has_bias = false;  // On Q, K and V.
  bool has_output_bias = false;
  bool is_fused = false;  // Q, K and V are one qkv_proj.
  bool has_sinks = false;
  bool may_turn_partly = false;  // It honours partial_rotary_factor.
  QueryKeyNorm norm = QueryKeyNorm::kNone;
  float clip = std::numeric_limits<float>::infinity();
  float scale = 0;     // Of the scores. 0: 1 / sqrt(head size).
  int64_t window = 0;  // Of the layers that slide. 0: none does.
  bool slides = true;  // Whether this one does, unless layer_types says.
};

struct MlpOptions {
  const char* name = "mlp";
  int64_t inner = 0;  // 0: intermediate_size.
  bool has_bias = false;
  bool is_fused = false;  // The gate and the rest are one gate_up_proj.
};

struct ExpertsOptions {
  int64_t count = 0;
  int64_t inner = 0;
  bool normalizes = false;  // The weights of a token's experts add up to 1,
  float scale = 1;          // and are then multiplied by this.
  Value choice_bias = GS_NO_VALUE;
  uint64_t flags = 0;       // GS_LAYER_BIASED gives the router a bias too.
  Attributes attributes{};  // More of gearshift.BlockMoE's.
};

// A branch but for its last product, into which Add folds the sum.
struct Branch {
  Value x;
  int64_t depth;
  Matrix matrix;
  bool has_bias;
};

class Decoder {
 public:
  explicit Decoder(Graph graph, const DecoderOptions& options = {})
      : graph_(graph),
        config_(graph.config()),
        options_(options),
        hidden_(config_.Size("hidden_size")),
        layers_(config_.Layers()),
        epsilon_(config_.Positive("rms_norm_eps")),
        head_{"lm_head", config_.Size("vocab_size"), GS_MATRIX_HEAD} {
    config_.ExpectFlag("is_causal", true);
    // As in transformers, a head that the file holds wins over the setting.
    const bool is_tied = config_.Flag("tie_word_embeddings") && !graph.HasTensor("lm_head.weight");
    if (is_tied) head_.name = "embed_tokens";
    const Matrix table = is_tied ? head_ : Matrix{"embed_tokens", head_.rows, GS_MATRIX_EMBEDDING};
    stream_ = graph.Embedding(graph.Input("ids"), table, hidden_, options.embedding_scale);
  }

  bool NextLayer() { return ++layer_ < layers_; }
  int64_t layer() const { return layer_; }
  int64_t hidden() const { return hidden_; }

  // All other functions take names within the current layer.
  std::string Name(std::string_view name) const { return StrCat("layers.", layer_, '.', name); }

  Value Stream() {
    if (pending_ != GS_NO_VALUE) {
      stream_ = graph_.Op("Add", {stream_, std::exchange(pending_, GS_NO_VALUE)});
    }
    return stream_;
  }

  // An RMS norm of the stream.
  Value Norm(std::string_view name) {
    const Value weights = NormWeights(name, hidden_);
    if (pending_ == GS_NO_VALUE) return RmsNorm(stream_, weights, epsilon_);
    const auto outputs = graph_.Emit("com.microsoft.SkipSimplifiedLayerNormalization",
                                     {stream_, std::exchange(pending_, GS_NO_VALUE), weights},
                                     {{"epsilon", epsilon_}}, 4);
    stream_ = outputs[3];
    return outputs[0];
  }

  Value Norm(std::string_view name, const Branch& branch) const {
    const Value x =
        graph_.Linear(branch.x, branch.depth, {branch.matrix}, {.has_bias = branch.has_bias});
    return RmsNorm(x, NormWeights(name, hidden_), epsilon_);
  }

  Value Norm(std::string_view name, Value x, int64_t size, float epsilon) const {
    return RmsNorm(x, NormWeights(name, size), epsilon);
  }

  Branch Attention(Value x, const AttentionOptions& options = {}) const {
    const int64_t heads = config_.Size("num_attention_heads");
    const int64_t kv_heads = config_.Size("num_key_value_heads", heads);
    const int64_t size = config_.Size("head_dim", hidden_ / heads);
    const int64_t window = Window(options);
    const gs_rope rope = graph_.Rope(size, window > 0);
    RequireSupport(options.may_turn_partly || rope.is_partial == 0,
                   "the setting partial_rotary_factor is not supported in this architecture");

    std::vector<Value> inputs = {QueryKeyValue(x, heads * size, kv_heads * size, options),
                                 graph_.Input("positions"), rope.frequencies};
    if (options.norm != QueryKeyNorm::kNone) {
      const bool is_of_all = options.norm == QueryKeyNorm::kAllHeads;
      inputs.push_back(NormWeights("self_attn.q_norm", is_of_all ? heads * size : size));
      inputs.push_back(NormWeights("self_attn.k_norm", is_of_all ? kv_heads * size : size));
    }
    const auto turned = graph_.Emit("gearshift.RotaryHeads", inputs,
                                    {{"heads", heads},
                                     {"kv_heads", kv_heads},
                                     {"interleaved", rope.is_interleaved},
                                     {"magnitude", rope.magnitude},
                                     {"epsilon", epsilon_},
                                     {"clip", options.clip}},
                                    3);
    const Value sinks =
        options.has_sinks ? graph_.Floats(Name("self_attn.sinks"), {heads}) : GS_NO_VALUE;
    const Value context =
        graph_.Attention({sizeof(gs_attention_layer), turned[0], turned[1], turned[2], sinks, heads,
                          kv_heads, size, size, window, options.scale});
    return {context,
            heads * size,
            {Name("self_attn.o_proj"), hidden_, GS_MATRIX_ATTENTION_OUTPUT},
            options.has_output_bias};
  }

  Branch Mlp(Value x, const MlpOptions& options = {}) {
    const std::string name = Name(options.name);
    // After the last attention, only the picks matter. Experts see every token, as their load.
    if (name == StrCat("layers.", layers_ - 1, ".mlp")) {
      const bool is_stream = x == Stream();
      KeepPicks();
      x = is_stream ? stream_ : graph_.Op("Gather", {x, graph_.Input("picks")});
    }
    const int64_t inner = options.inner > 0 ? options.inner : config_.Size("intermediate_size");
    const auto up = options.is_fused
                        ? std::vector<Matrix>{{name + ".gate_up_proj", 2 * inner, GS_MATRIX_UP}}
                        : std::vector<Matrix>{{name + ".gate_proj", inner, GS_MATRIX_UP},
                                              {name + ".up_proj", inner, GS_MATRIX_UP}};
    const Value gated = graph_.Linear(x, hidden_, up,
                                      {.has_bias = options.has_bias,
                                       .is_gated = true,
                                       .activation = config_.Activation(options_.activation_key)});
    return {gated, inner, {name + ".down_proj", hidden_, GS_MATRIX_DOWN}, options.has_bias};
  }

  void Add(const Branch& branch) {
    stream_ = graph_.Linear(
        branch.x, branch.depth, {branch.matrix},
        {.has_bias = branch.has_bias, .scale = options_.branch_scale, .residual = Stream()});
  }

  void Add(Value x) {
    const float scale = options_.branch_scale;
    AddLater(scale == 1 ? x : graph_.Op("Mul", {x, graph_.Scalar(scale)}));
  }

  // The router is mlp.gate, and the experts are under mlp.experts.
  void AddExperts(Value x, ExpertsOptions options) {
    RequireSupport(std::string_view(config_.Activation(options_.activation_key)) == "silu",
                   "the setting ", options_.activation_key, " must be 'silu' for experts");
    const Value logits = graph_.Linear(x, hidden_, {{Name("mlp.gate"), options.count}},
                                       {.has_bias = (options.flags & GS_LAYER_BIASED) != 0});
    options.attributes.emplace_back("normalize", options.normalizes);
    options.attributes.emplace_back("scale", options.scale * options_.branch_scale);
    const std::vector<gs_attribute> attributes = Views(options.attributes);
    const std::string name = Name("mlp.experts");
    AddLater(
        graph_.Experts({sizeof(gs_experts_layer), name.c_str(), options.count,
                        config_.Size("num_experts_per_tok"), hidden_, options.inner, x, logits,
                        options.choice_bias, attributes.data(), attributes.size(), options.flags}));
  }

  // The last norm and the head.
  void Finish() {
    KeepPicks();
    const Value x =
        RmsNorm(Stream(), graph_.Floats("norm.weight", {hidden_}, options_.norm_offset), epsilon_);
    const float cap = options_.logit_softcap;
    Value logits =
        graph_.Linear(x, hidden_, {head_}, {.scale = options_.logit_scale / (cap > 0 ? cap : 1)});
    if (cap > 0) logits = graph_.Op("Mul", {graph_.Op("Tanh", {logits}), graph_.Scalar(cap)});
    graph_.Finish({sizeof(gs_graph_ending), GS_CHECKPOINT_DECODER, 0, logits, head_.rows,
                   head_.rows, config_.Context(), layers_});
  }

 private:
  Value NormWeights(std::string_view name, int64_t size) const {
    return graph_.Floats(Name(name) + ".weight", {size}, options_.norm_offset);
  }

  Value RmsNorm(Value x, Value weights, float epsilon) const {
    return graph_.Op("RMSNormalization", {x, weights}, {{"epsilon", epsilon}});
  }

  Value QueryKeyValue(Value x, int64_t query, int64_t key, const AttentionOptions& options) const {
    const auto matrices =
        options.is_fused ? std::vector<Matrix>{{Name("self_attn.qkv_proj"), query + 2 * key,
                                                GS_MATRIX_QUERY_KEY_VALUE}}
                         : std::vector<Matrix>{{Name("self_attn.q_proj"), query, GS_MATRIX_QUERY},
                                               {Name("self_attn.k_proj"), key, GS_MATRIX_KEY},
                                               {Name("self_attn.v_proj"), key, GS_MATRIX_VALUE}};
    return graph_.Linear(x, hidden_, matrices, {.has_bias = options.has_bias});
  }

  int64_t Window(const AttentionOptions& options) const {
    if (!config_.Has("layer_types")) return options.slides ? options.window : 0;
    const std::string_view type = config_.Text(StrCat("layer_types/", layer_));
    if (type == "full_attention") return 0;
    RequireSupport(type == "sliding_attention" && options.window > 0,
                   "the setting layer_types has '", type, "' for layer ", layer_,
                   ", which is not supported here");
    return options.window;
  }

  // The next norm does the sum on its way.
  void AddLater(Value x) {
    Stream();
    pending_ = x;
  }

  void KeepPicks() {
    if (std::exchange(has_only_picks_, true)) return;
    stream_ = graph_.Op("Gather", {Stream(), graph_.Input("picks")});
  }

  Graph graph_;
  Config config_;
  DecoderOptions options_;
  int64_t hidden_;
  int64_t layers_;
  float epsilon_;
  Matrix head_;
  int64_t layer_ = -1;
  Value stream_ = GS_NO_VALUE;
  Value pending_ = GS_NO_VALUE;  // Not yet added to the stream.
  bool has_only_picks_ = false;
};

// transformers takes either name for it.
inline int64_t ExpertCount(Config config, int64_t fallback) {
  return config.Size("num_experts", config.Size("num_local_experts", fallback));
}

}  // namespace gs::arch
