/* The feature checkpoint.reader finds published checkpoints, and tells what they hold. To run one,
 * give its path to a graph manager as you would an ONNX file's.
 * This is a draft: any release may change it. All functions are [concurrent]. */
#ifndef GEARSHIFT_DRAFT_CHECKPOINT_H
#define GEARSHIFT_DRAFT_CHECKPOINT_H
#include "gearshift/base.h"
GS_EXTERN_C_BEGIN

#define GS_CHECKPOINT_READER_ID "gearshift.draft.checkpoint_reader/1"

enum {
  /* Only the configuration and the tokenizer are needed. A GGUF file comes whole all the same. */
  GS_CHECKPOINT_WITHOUT_WEIGHTS = 1
};

typedef int32_t gs_checkpoint_kind;
enum { GS_CHECKPOINT_DECODER = 1, GS_CHECKPOINT_EMBEDDER = 2, GS_CHECKPOINT_RERANKER = 3 };

enum { GS_MAX_STOP_IDS = 32 };

typedef struct gs_checkpoint_info {
  size_t struct_size;
  char architecture[64]; /* Terminated, such as "llama". */
  gs_checkpoint_kind kind;
  uint32_t stop_id_count;
  /* From generation_config.json and config.json, or a GGUF file. Add the tokenizer's own. */
  int32_t stop_ids[GS_MAX_STOP_IDS];
  uint64_t parameters;
  uint64_t bytes;       /* Of the weights, as these options load them. */
  uint64_t context;     /* The most tokens of one sequence: for an encoder, its length limit. */
  uint64_t vocabulary;  /* Rows of the embedding, which may be more than the tokenizer has. */
  uint64_t page_tokens; /* 0 for an encoder. */
  uint64_t page_bytes;  /* Of one page, over all layers. */
  uint64_t layers;
  uint64_t experts; /* In a layer that has any. */
  uint64_t experts_per_token;
  uint64_t output_size;      /* An embedding's length, or a reranker's labels. */
  char score_activation[16]; /* A reranker's last: "Sigmoid", "Tanh", or empty for logits. */
} gs_checkpoint_info;

typedef struct gs_text_view {
  const char* text; /* Not terminated, and not always UTF-8. */
  size_t bytes;
} gs_text_view;

/* A key of a GGUF file. A single value has a count of 1. With a count above 0, one of the three
 * pointers is set. A boolean is the integer 0 or 1. */
typedef struct gs_metadata {
  size_t struct_size;
  const char* key;
  size_t count;
  const int64_t* integers;
  const double* numbers;
  const gs_text_view* texts;
  int32_t is_array;
  uint32_t reserved;
} gs_metadata;

typedef struct gs_checkpoint_reader {
  size_t struct_size;

  /* `model` is a folder, a GGUF file, or a hub id: OWNER/NAME[@REVISION][:FILE]. Writes the path of
   * a local folder, or of a GGUF file. What the hub's cache lacks is downloaded, with a progress
   * bar if standard error is a terminal, until the host is cancelled. */
  gs_status* (*resolve)(void* self, const char* model, uint64_t flags, gs_text_sink out_path);

  /* Reads no weights. `path` comes from resolve. Options that do not begin with "checkpoint." are
   * passed over, so give it those that the model will be opened with. */
  gs_status* (*describe)(void* self, const char* path, gs_options options, gs_checkpoint_info* out);

  /* Visits the keys of a GGUF file that begin with `prefix`, in the file's order. A failure of
   * visit ends it, and is returned. */
  gs_status* (*read_metadata)(void* self, const char* path, const char* prefix,
                              gs_status* (*visit)(void* context, const gs_metadata* entry),
                              void* context);
} gs_checkpoint_reader;

GS_EXTERN_C_END
#endif
