/* An architecture turns a checkpoint's settings and tensors into a graph. It is the feature
 * architecture.TYPE, TYPE being config.json's model_type where "_" and "-" count alike.
 * cpp/architecture/decoder.hpp makes one a page of calls. This is a draft: any release may change
 * it.
 *
 * Settings and tensors have transformers' names, also when they come from a GGUF file. Nothing is
 * passed over: the load fails if a tensor is left unused, or a setting unread whose name speaks of
 * arithmetic. Activations are float32 [tokens, size]. */
#ifndef GEARSHIFT_DRAFT_ARCHITECTURE_H
#define GEARSHIFT_DRAFT_ARCHITECTURE_H
#include "gearshift/draft/checkpoint.h"
#include "gearshift/draft/fusion.h" /* gs_value, gs_graph_node */
GS_EXTERN_C_BEGIN

#define GS_ARCHITECTURE_ID "gearshift.draft.architecture/1"

typedef int32_t gs_setting_kind;
enum {
  GS_SETTING_NONE = 0, /* Null, or absent and without a default. */
  GS_SETTING_BOOLEAN = 1,
  GS_SETTING_NUMBER = 2,
  GS_SETTING_TEXT = 3,
  GS_SETTING_LIST = 4,
  GS_SETTING_OBJECT = 5
};

typedef struct gs_setting {
  gs_setting_kind kind;
  uint32_t reserved;
  double number;    /* Of a boolean, 0 or 1. Of a list or an object, how many members it has. */
  const char* text; /* Never NULL. It lasts as long as the builder. */
} gs_setting;

/* What a matrix is for, which decides how finely checkpoint.weights quantises it. */
typedef int32_t gs_matrix_role;
enum {
  GS_MATRIX_EXACT = 0, /* Never quantised at load: a router, say. */
  GS_MATRIX_EMBEDDING = 1,
  GS_MATRIX_HEAD = 2, /* Gives the logits. A tied embedding is this in both of its uses. */
  GS_MATRIX_QUERY = 3,
  GS_MATRIX_KEY = 4,
  GS_MATRIX_VALUE = 5,
  GS_MATRIX_QUERY_KEY_VALUE = 6,
  GS_MATRIX_ATTENTION_OUTPUT = 7,
  GS_MATRIX_UP = 8, /* A gate too. */
  GS_MATRIX_DOWN = 9
};

/* The tensor NAME.weight, whose bias is NAME.bias. The first number in the name is its layer. */
typedef struct gs_matrix {
  const char* name;
  int64_t rows;
  gs_matrix_role role;
  uint32_t reserved;
} gs_matrix;

enum {
  GS_LAYER_BIASED = 1,
  GS_LAYER_GATED = 2,      /* Of a linear layer: the first half of its rows gates the second. */
  GS_LAYER_TRANSPOSED = 4, /* Of experts: their matrices are stored as [in, out]. */
  GS_LAYER_INTERLEAVED = 8 /* Of experts: in gate_up_proj, the rows of gate and up alternate. */
};

/* scale * the rows first_row + ids */
typedef struct gs_embedding_layer {
  size_t struct_size;
  gs_matrix table;
  int64_t size;
  gs_value ids;
  int64_t first_row;
  double scale;
} gs_embedding_layer;

/* scale * activation(x * transposed matrices + biases) + residual, the matrices' results side by
 * side. The activation is one of gearshift.BlockLinear's. */
typedef struct gs_linear_layer {
  size_t struct_size;
  const gs_matrix* matrices;
  size_t matrix_count;
  int64_t depth;
  gs_value x;
  gs_value residual; /* Or GS_NO_VALUE. */
  const char* activation;
  double scale;
  uint64_t flags;
} gs_linear_layer;

/* A gearshift.BlockMoE. Its matrices are gate_proj, up_proj and down_proj, under NAME.0, NAME.1 and
 * so on, or stacked under NAME, where the first two may also be one gate_up_proj. */
typedef struct gs_experts_layer {
  size_t struct_size;
  const char* name;
  int64_t count;
  int64_t per_token;
  int64_t hidden;
  int64_t inner;
  gs_value x;
  gs_value logits;
  gs_value choice_bias;           /* Or GS_NO_VALUE. */
  const gs_attribute* attributes; /* All of the operator's but k and the formats. */
  size_t attribute_count;
  uint64_t flags;
} gs_experts_layer;

/* What gearshift.RotaryHeads needs to turn heads as the settings say. */
typedef struct gs_rope {
  size_t struct_size;
  gs_value frequencies;
  double magnitude;
  double
      all_dimensions_scale; /* What yarn's mscale_all_dim asks of whole keys and queries, or 1. */
  uint32_t is_partial;      /* Only the first part of a head turns. */
  uint32_t is_interleaved;  /* The file has reordered the rows of Q and K into adjacent pairs. */
} gs_rope;

/* Causal attention, with pages of its own for its keys and values. */
typedef struct gs_attention_layer {
  size_t struct_size;
  gs_value query;
  gs_value key;
  gs_value value;
  gs_value sinks; /* Or GS_NO_VALUE. */
  int64_t heads;
  int64_t kv_heads;
  int64_t key_size;
  int64_t value_size;
  int64_t window; /* 0: none. */
  double scale;   /* 0: 1 / sqrt(key_size). */
} gs_attention_layer;

/* The result of a decoder is the logits of its picks, and that of a reranker the logits of its
 * sequences. That of an embedder is a row for each token, which the builder pools. */
typedef struct gs_graph_ending {
  size_t struct_size;
  gs_checkpoint_kind kind;
  uint32_t reserved;
  gs_value result;
  int64_t result_size;
  int64_t vocabulary;
  int64_t context;
  int64_t layers;
} gs_graph_ending;

enum { GS_BUILDER_GGUF = 1 /* The checkpoint is a GGUF file. */ };

/* It lasts for one call of build, and copies what it is given. [serial] */
typedef struct gs_graph_builder gs_graph_builder;
struct gs_graph_builder {
  size_t struct_size;
  uint64_t flags;

  /* A JSON object with the values of the settings that are absent. */
  gs_status* (*add_defaults)(gs_graph_builder* graph, const char* json);
  /* A key may lead into lists and objects: "layer_types/3". The members of text_config are at the
   * top. To read a setting is to vouch that the graph honours it. */
  gs_status* (*read_setting)(gs_graph_builder* graph, const char* key, gs_setting* out);

  /* Tensors' names come without the "model." before them. This replaces the first `from` in each.
   */
  gs_status* (*rename_tensors)(gs_graph_builder* graph, const char* from, const char* to);
  /* Those that begin so may stay unused. */
  gs_status* (*ignore_tensors)(gs_graph_builder* graph, const char* prefix);
  int32_t (*has_tensor)(gs_graph_builder* graph, const char* name);

  /* An int32 [tokens]: "ids", "positions" or, of an encoder, "types". A decoder also has "picks",
   * the tokens that need logits, and an encoder the "starts" of gearshift.PackedAttention. */
  gs_status* (*input)(gs_graph_builder* graph, const char* name, gs_value* out);
  /* A tensor of the checkpoint, which must have this shape, as float32 and plus `offset`. */
  gs_status* (*add_floats)(gs_graph_builder* graph, const char* name, const gs_shape* shape,
                           float offset, gs_value* out);
  gs_status* (*add_constant)(gs_graph_builder* graph, const gs_tensor* on_host, gs_value* out);
  /* Any operator. `out` has room for the node's output_count values. */
  gs_status* (*emit)(gs_graph_builder* graph, const gs_graph_node* node, gs_value* out);

  gs_status* (*embedding)(gs_graph_builder* graph, const gs_embedding_layer* layer, gs_value* out);
  gs_status* (*linear)(gs_graph_builder* graph, const gs_linear_layer* layer, gs_value* out);
  gs_status* (*experts)(gs_graph_builder* graph, const gs_experts_layer* layer, gs_value* out);
  /* Reads all the settings of rotary positions, for a layer with a window or without. */
  gs_status* (*rope)(gs_graph_builder* graph, int64_t head_size, int32_t has_window, gs_rope* out);
  gs_status* (*attention)(gs_graph_builder* graph, const gs_attention_layer* layer, gs_value* out);

  /* The last call. It adds the outputs. */
  gs_status* (*finish)(gs_graph_builder* graph, const gs_graph_ending* ending);
};

typedef struct gs_architecture {
  size_t struct_size;

  /* Pass on the builder's failures. The graph may depend only on what the builder tells.
   * [concurrent] */
  gs_status* (*build)(void* self, gs_graph_builder* graph);
} gs_architecture;

GS_EXTERN_C_END
#endif
