// BERT, and RoBERTa and XLM-R, whose positions begin later. Each embeds, or reranks.
#include "architectures/architectures.hpp"

namespace gs::arch {
namespace {

struct BertVariant {
  int64_t first_position;
  const char* pooler;
  const char* classifier;
};

Value BertNorm(Graph graph, Value x, const std::string& name) {
  const int64_t hidden = graph.config().Size("hidden_size");
  return graph.Op(
      "LayerNormalization",
      {x, graph.Floats(name + ".weight", {hidden}), graph.Floats(name + ".bias", {hidden})},
      {{"epsilon", graph.config().Positive("layer_norm_eps")}});
}

Value BertEmbeddings(Graph graph, int64_t first_position) {
  const Config config = graph.config();
  const int64_t hidden = config.Size("hidden_size");
  const Value words = graph.Embedding(
      graph.Input("ids"),
      {"embeddings.word_embeddings", config.Size("vocab_size"), GS_MATRIX_EMBEDDING}, hidden);
  const Value types =
      graph.Embedding(graph.Input("types"),
                      {"embeddings.token_type_embeddings", config.Size("type_vocab_size")}, hidden);
  const Value positions = graph.Embedding(graph.Input("positions"),
                                          {"embeddings.position_embeddings", config.Context()},
                                          hidden, 1, first_position);
  const Value sum = graph.Op("Add", {graph.Op("Add", {words, types}), positions});
  return BertNorm(graph, sum, "embeddings.LayerNorm");
}

Value BertLayer(Graph graph, Value x, const std::string& name) {
  const Config config = graph.config();
  const int64_t hidden = config.Size("hidden_size");
  const int64_t inner = config.Size("intermediate_size");
  Value y = graph.Linear(x, hidden,
                         {{name + "attention.self.query", hidden, GS_MATRIX_QUERY},
                          {name + "attention.self.key", hidden, GS_MATRIX_KEY},
                          {name + "attention.self.value", hidden, GS_MATRIX_VALUE}},
                         {.has_bias = true});
  y = graph.Op("gearshift.PackedAttention", {y, graph.Input("starts")},
               {{"heads", config.Size("num_attention_heads")}});
  y = graph.Linear(y, hidden,
                   {{name + "attention.output.dense", hidden, GS_MATRIX_ATTENTION_OUTPUT}},
                   {.has_bias = true, .residual = x});
  x = BertNorm(graph, y, name + "attention.output.LayerNorm");

  y = graph.Linear(x, hidden, {{name + "intermediate.dense", inner, GS_MATRIX_UP}},
                   {.has_bias = true, .activation = config.Activation("hidden_act")});
  y = graph.Linear(y, inner, {{name + "output.dense", hidden, GS_MATRIX_DOWN}},
                   {.has_bias = true, .residual = x});
  return BertNorm(graph, y, name + "output.LayerNorm");
}

void BuildBert(Graph graph, const BertVariant& variant) {
  const Config config = graph.config();
  config.Defaults(R"({
    "vocab_size": 30522, "hidden_size": 768, "intermediate_size": 3072, "num_hidden_layers": 12,
    "num_attention_heads": 12, "hidden_act": "gelu", "max_position_embeddings": 512,
    "type_vocab_size": 2, "layer_norm_eps": 1e-12})");
  config.Expect("position_embedding_type", "absolute");
  config.ExpectFlag("is_decoder", false);
  config.Ignore(
      {"tie_word_embeddings", "embedding_size", "emb_size", "head_dim", "num_key_value_heads"});
  graph.RenameTensors("LayerNorm.gamma", "LayerNorm.weight");
  graph.RenameTensors("LayerNorm.beta", "LayerNorm.bias");
  for (const char* unused : {"pooler.", "cls.", "lm_head.", "embeddings.position_ids"}) {
    graph.IgnoreTensors(unused);
  }

  Value x = BertEmbeddings(graph, variant.first_position);
  for (int64_t layer = 0; layer < config.Layers(); ++layer) {
    x = BertLayer(graph, x, StrCat("encoder.layer.", layer, '.'));
  }

  const int64_t hidden = config.Size("hidden_size");
  const bool reranks = config.Text("architectures/0").ends_with("ForSequenceClassification");
  const int64_t named = config.Length("id2label");
  const int64_t labels = config.Size("num_labels", named > 0 ? named : 2);
  if (reranks) {
    x = graph.Op("gearshift.PackedPool", {x, graph.Input("starts")}, {{"mode", "first"}});
    x = graph.Linear(x, hidden, {{variant.pooler, hidden}},
                     {.has_bias = true, .activation = "tanh"});
    x = graph.Linear(x, hidden, {{variant.classifier, labels}}, {.has_bias = true});
  }
  graph.Finish({sizeof(gs_graph_ending), reranks ? GS_CHECKPOINT_RERANKER : GS_CHECKPOINT_EMBEDDER,
                0, x, reranks ? labels : hidden, config.Size("vocab_size"),
                config.Context() - variant.first_position, config.Layers()});
}

}  // namespace

void Bert(Graph graph) {
  graph.RenameTensors("bert.", "");
  BuildBert(graph, {.first_position = 0, .pooler = "pooler.dense", .classifier = "classifier"});
}

void Roberta(Graph graph) {
  graph.config().Defaults(R"({"pad_token_id": 1})");
  if (graph.config().Text("model_type") == "roberta") {
    graph.config().Defaults(R"({"vocab_size": 50265})");
  }
  graph.RenameTensors("roberta.", "");
  BuildBert(graph, {.first_position = graph.config().Count("pad_token_id") + 1,
                    .pooler = "classifier.dense",
                    .classifier = "classifier.out_proj"});
}

}  // namespace gs::arch
