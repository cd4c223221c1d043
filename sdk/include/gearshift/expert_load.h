/* Expert load and placements, and the readers that bring them in from other systems' files.
 *
 * An expert is a logical routed expert. A rank has slots, and a placement names the expert in each
 * slot of each MoE layer. Load counts pairs of a token and an expert that it chose. */
#ifndef GEARSHIFT_EXPERT_LOAD_H
#define GEARSHIFT_EXPERT_LOAD_H
#include "gearshift/base.h"
GS_EXTERN_C_BEGIN

#define GS_LOAD_READER_ID "gearshift.load_reader/1"

/* Cells of one window or placement: layers times columns. */
#define GS_MAX_LOAD_CELLS 16777216

typedef struct gs_placement {
  size_t struct_size;
  size_t layer_count; /* MoE layers only. */
  size_t rank_count;  /* Routed ranks only. */
  size_t slots_per_rank;
  const int32_t* experts;   /* At [(layer * rank_count + rank) * slots_per_rank + slot]. */
  size_t shared_rank_count; /* Ranks before these, which hold only the shared expert. */

  /* Optional. Each row's number among all the model's layers, dense ones included; ascending. */
  const uint32_t* layer_numbers;
  size_t total_layer_count; /* 0 if unknown. */
} gs_placement;

/* What a column of load stands for. */
typedef int32_t gs_load_columns;
enum {
  GS_COLUMNS_EXPERTS = 1,
  /* The routed ranks' slots, side by side. Without a placement or GS_LOAD_UNPLACED, slot i holds
   * expert i modulo the expert count. */
  GS_COLUMNS_SLOTS = 2,
  /* One per rank, holding nanoseconds in the experts' kernels. Nothing can be planned from it. */
  GS_COLUMNS_RANK_TIME = 3
};

enum {
  GS_LOAD_PARTIAL = 1,   /* Some ranks are missing: it can be shown, but not planned from. */
  GS_LOAD_HAS_DRAFT = 2, /* The last row belongs to multi-token prediction. */
  GS_LOAD_TIMES = 4,    /* Columns of experts hold nanoseconds. Nothing can be planned from them. */
  GS_LOAD_UNPLACED = 8, /* The slots' experts are unknown, until a placement joins the load. */
  GS_LOAD_MOVED = 16 /* Experts may have changed slots meanwhile. Nothing can be planned from it. */
};

/* Counts that the source does not tell are 0. */
typedef struct gs_load_shape {
  size_t struct_size;
  const char* stage; /* "prefill", "decode", or NULL if the source does not say. */
  gs_load_columns columns;
  uint32_t flags;
  size_t layer_count; /* MoE layers only. */
  size_t column_count;
  size_t expert_count;
  size_t rank_count; /* Routed ranks. Unless columns are experts, it divides column_count. */
  size_t shared_rank_count;
  const uint32_t* layer_numbers; /* As in gs_placement. */
  size_t total_layer_count;
} gs_load_shape;

/* Takes what a reader finds, and checks it. Nothing is kept unless the whole read succeeds. A
 * reader passes a failure on. All functions are [serial]. */
typedef struct gs_load_sink gs_load_sink;
struct gs_load_sink {
  size_t struct_size;

  /* Once for each stage, before its windows. */
  gs_status* (*begin_load)(const gs_load_sink* sink, const gs_load_shape* shape);

  /* The load of the next stretch of time alone, never a running total: layer_count rows of
   * column_count finite values that are not negative. */
  gs_status* (*add_window)(const gs_load_sink* sink, const double* load);

  /* The placement that was in force in a stage, which may be NULL as above. */
  gs_status* (*set_placement)(const gs_load_sink* sink, const char* stage,
                              const gs_placement* placement);

  void (*warn)(const gs_load_sink* sink, const char* message);

  /* To be called often during long work, with a fraction from 0 to 1. CANCELLED once the user has
   * asked to stop. */
  gs_status* (*progress)(const gs_load_sink* sink, double fraction);
};

/* What the numbers of a bare table or array are. */
typedef int32_t gs_load_contents;
enum {
  GS_CONTENTS_UNSTATED = 0,
  GS_CONTENTS_COUNTS = 1,
  GS_CONTENTS_IDS_BY_TOKEN = 2, /* The chosen experts, as [tokens, layers, top_k]. */
  GS_CONTENTS_IDS_BY_LAYER = 3  /* The same as [layers, tokens, top_k]. */
};

typedef struct gs_load_source {
  size_t struct_size;
  const char* path;
  const void* head; /* A file's first bytes, up to 64 KiB; NULL for a folder. */
  size_t head_bytes;

  /* The rest is optional: what the user states where a source cannot tell. Zero is unstated. */

  /* The file of the placement that the server ran with; empty if it had none. A reader that takes
   * it gives that placement to the sink, and the read fails otherwise. */
  const char* recorded_under;
  size_t rank_count; /* For such a file, if it does not tell them. */
  size_t expert_count;
  gs_load_contents contents;
  uint32_t zero_rows_are_dense; /* In a bare table or array. They are idle MoE layers otherwise. */

  /* Since 0.4. The array, key or column that holds the load. */
  const char* field;
  /* Since 0.4. Per-token routes are cut into windows of this many tokens. */
  size_t window_tokens;
} gs_load_source;

/* How sure a reader is. The surest one reads. Among equals, the first in search order reads a
 * file, and a folder is refused as ambiguous. */
enum { GS_NOT_RECOGNIZED = 0, GS_RECOGNIZED_AS_LAST_RESORT = 10, GS_RECOGNIZED = 100 };

typedef struct gs_load_reader {
  size_t struct_size;
  const char* description; /* For the message that lists what can be read. */

  /* Judges by content, and quickly. [concurrent] */
  int32_t (*recognize)(void* self, const gs_load_source* source);

  /* With --reader, it gets sources that it did not recognize.
   * An error names the file, the place in it and the cause. [concurrent] */
  gs_status* (*read)(void* self, const gs_load_source* source, const gs_load_sink* sink);
} gs_load_reader;

GS_EXTERN_C_END
#endif
