// What sentence-transformers does around an encoder, as the files beside its weights say.
#include <algorithm>

#include "builder/builder.hpp"

namespace gs::checkpoint {
namespace {

struct PoolingMode {
  const char* name;
  const char* older_key;
  const char* ours;  // Null if it is not supported.
};

// In the order in which several are joined.
constexpr PoolingMode kPoolingModes[] = {
    {"cls", "pooling_mode_cls_token", "first"},
    {"max", "pooling_mode_max_tokens", "max"},
    {"mean", "pooling_mode_mean_tokens", "mean"},
    {"mean_sqrt_len_tokens", "pooling_mode_mean_sqrt_len_tokens", "sum_over_root"},
    {"weightedmean", "pooling_mode_weightedmean_tokens", nullptr},
    {"lasttoken", "pooling_mode_lasttoken", "last"}};

Settings SettingsFile(const Checkpoint& checkpoint, const std::string& name) {
  return Settings(checkpoint.is_gguf() ? Json() : checkpoint.ReadJson(name), name + ": ");
}

Settings ModuleSettings(const Checkpoint& checkpoint, const std::string& folder) {
  const std::string name = folder + "/config.json";
  Json given = checkpoint.ReadJson(name);
  Require(!given.is_null(), name, " is missing");
  return Settings(std::move(given), name + ": ");
}

// Of a Python class, such as "torch.nn.modules.activation.Tanh".
std::string ClassName(const std::string& path) { return path.substr(path.rfind('.') + 1); }

SentenceOutput AddPooling(arch::Graph graph, SentenceOutput tokens, const Json& modes) {
  std::vector<gs_value> pooled;
  for (const Json& name : modes) {
    const auto* mode = std::ranges::find_if(
        kPoolingModes, [&](const PoolingMode& each) { return name == each.name; });
    RequireSupport(mode != std::end(kPoolingModes) && mode->ours != nullptr, "the pooling mode ",
                   name.is_string() ? name.get<std::string>() : name.type_name(),
                   " is not supported");
    pooled.push_back(graph.Op("gearshift.PackedPool", {tokens.value, graph.Input("starts")},
                              {{"mode", mode->ours}}));
  }
  return {graph.Concat(pooled), tokens.size * std::ssize(pooled)};
}

Json PoolingModesIn(Settings given) {
  Json older = Json::array();
  for (const PoolingMode& mode : kPoolingModes) {
    if (given.Get(mode.older_key, false)) older.push_back(mode.name);
  }
  const Json& newer = given.Read("pooling_mode");
  for (const char* key : {"word_embedding_dimension", "embedding_dimension", "include_prompt"}) {
    given.Read(key);
  }
  given.RequireAllRead();
  if (!newer.empty()) return newer;
  return older.empty() ? Json("mean") : older;
}

SentenceOutput AddDense(Builder& builder, SentenceOutput x, const std::string& folder) {
  static const std::map<std::string, const char*> kActivations = {
      {"Identity", "none"}, {"Tanh", "tanh"}, {"ReLU", "relu"}, {"GELU", "gelu"}, {"SiLU", "silu"}};
  Settings given = ModuleSettings(builder.checkpoint, folder);
  const std::string function = given.Get<std::string>("activation_function", "Tanh");
  const auto activation = kActivations.find(ClassName(function));
  RequireSupport(activation != kActivations.end(), given.Describe("activation_function"), " is '",
                 function, "', which is not supported");
  for (const char* key : {"module_input_name", "module_output_name"}) {
    RequireSupport(given.Get<std::string>(key, "sentence_embedding") == "sentence_embedding",
                   given.Describe(key), " must be 'sentence_embedding'");
  }
  const auto size =
      static_cast<int64_t>(std::min<double>(given.Positive("out_features"), INT32_MAX));
  const bool has_bias = given.Get("bias", true);
  given.Read("in_features");
  given.RequireAllRead();

  builder.tensors.AddFolder(folder);
  return {builder.graph().Linear(x.value, x.size, {{folder + "/linear", size}},
                                 {.has_bias = has_bias, .activation = activation->second}),
          size};
}

gs_value Normalized(arch::Graph graph, gs_value x) { return graph.Op("LpNormalization", {x}); }

// GGUF keeps the pooling, but not whether a norm follows. llama.cpp applies one.
SentenceOutput AddGgufPooling(Builder& builder, SentenceOutput tokens) {
  constexpr const char* kModes[] = {"mean", "mean", "cls", "lasttoken"};
  const int64_t type = builder.graph().config().Count("pooling_type");
  RequireSupport(type < std::ssize(kModes), "the pooling_type ", type, " is not supported");
  const SentenceOutput pooled = AddPooling(builder.graph(), tokens, kModes[type]);
  return {Normalized(builder.graph(), pooled.value), pooled.size};
}

// These would change the text, or cut the result, in sentence-transformers.
void RequirePlainSentences(const Checkpoint& checkpoint) {
  Settings model = SettingsFile(checkpoint, "config_sentence_transformers.json");
  for (const char* key : {"default_prompt_name", "truncate_dim"}) {
    RequireSupport(!model.Has(key), model.Describe(key), " is not supported");
  }
  Settings encoder = SettingsFile(checkpoint, "sentence_bert_config.json");
  RequireSupport(!encoder.Get("do_lower_case", false) ||
                     SettingsFile(checkpoint, "tokenizer_config.json").Get("do_lower_case", false),
                 encoder.Describe("do_lower_case"),
                 " is supported only if the tokenizer has it too");
}

}  // namespace

SentenceOutput AddSentenceModules(Builder& builder, SentenceOutput tokens) {
  const Checkpoint& checkpoint = builder.checkpoint;
  if (checkpoint.is_gguf()) return AddGgufPooling(builder, tokens);
  const arch::Graph graph = builder.graph();
  const Json modules = checkpoint.ReadJson("modules.json");
  if (modules.is_null()) return AddPooling(graph, tokens, "mean");
  RequirePlainSentences(checkpoint);

  SentenceOutput x = tokens;
  bool is_pooled = false;
  for (const Json& listed : modules) {
    Settings entry(listed, "modules.json: ");
    const std::string type = ClassName(entry.Get<std::string>("type", ""));
    const std::string folder = entry.Get<std::string>("path", "");
    if (type == "Pooling" && !is_pooled) {
      x = AddPooling(graph, x, PoolingModesIn(ModuleSettings(checkpoint, folder)));
      is_pooled = true;
    } else if (type == "Dense" && is_pooled) {
      x = AddDense(builder, x, folder);
    } else if (type == "Normalize" && is_pooled) {
      x.value = Normalized(graph, x.value);
    } else {
      RequireSupport((type == "Transformer" && folder.empty()) || type == "Dropout",
                     "modules.json: the module ", type, " in '", folder, "' is not supported");
    }
  }
  RequireSupport(is_pooled, "modules.json has no Pooling");
  return x;
}

// A reranker of one label gives a probability, unless it names another activation.
gs_value AddScoreActivation(Builder& builder, SentenceOutput logits) {
  if (builder.checkpoint.is_gguf()) {
    builder.settings.Read("pooling_type");
    return logits.value;
  }
  RequirePlainSentences(builder.checkpoint);
  std::string function = logits.size == 1 ? "Sigmoid" : "Identity";
  function = builder.settings.Get("sbert_ce_default_activation_function", function);
  function = builder.settings.Get("sentence_transformers/activation_fn", function);
  function = SettingsFile(builder.checkpoint, "config_sentence_transformers.json")
                 .Get("activation_fn", function);
  const std::string name = ClassName(function);
  if (name == "Identity") return logits.value;
  RequireSupport(name == "Sigmoid" || name == "Tanh", "the scores' activation ", function,
                 " is not supported");
  std::ranges::copy(name, builder.built.info.score_activation);
  return builder.graph().Op(name, {logits.value});
}

int64_t SentenceLengthLimit(const Checkpoint& checkpoint, int64_t positions) {
  const auto most = static_cast<double>(positions);
  const double by_tokenizer =
      SettingsFile(checkpoint, "tokenizer_config.json").Positive("model_max_length", most);
  const double limit = SettingsFile(checkpoint, "sentence_bert_config.json")
                           .Positive("max_seq_length", by_tokenizer);
  return static_cast<int64_t>(std::clamp(limit, 1.0, most));
}

}  // namespace gs::checkpoint
