/* The feature text.engine runs a checkpoint on text: it generates for many requests at once, or
 * embeds and ranks. It has no thread of its own. Any thread may submit a request, and one calls
 * step for as long as there is work. This is a draft: any release may change it.
 *
 * docs/reference/text-steps.md has the keys of a request, and of describe and statistics. */
#ifndef GEARSHIFT_DRAFT_TEXT_H
#define GEARSHIFT_DRAFT_TEXT_H
#include "gearshift/draft/tokenizer.h"
#include "gearshift/model.h"
GS_EXTERN_C_BEGIN

#define GS_TEXT_ID "gearshift.draft.text/1"

typedef struct gs_text_engine gs_text_engine;
typedef uint64_t gs_request_id;

/* The log-probability is the model's own, whatever the request's sampling. Never grows. */
typedef struct gs_scored_token {
  int32_t id;
  float logprob;
} gs_scored_token;

typedef int32_t gs_finish;
enum { GS_FINISH_NOT_YET = 0, GS_FINISH_STOP = 1, GS_FINISH_LENGTH = 2, GS_FINISH_FAILURE = 3 };

/* Its texts are terminated. Never grows. */
typedef struct gs_tool_call {
  const char* id;
  const char* name;
  const char* arguments_json;
} gs_tool_call;

/* One token of a request, its end, or both. */
typedef struct gs_text_piece {
  size_t struct_size;
  const char* text; /* Whole characters, often none, and no part of a stop string. */
  size_t text_bytes;
  gs_scored_token token;      /* Its id is -1 if there is none. */
  const gs_scored_token* top; /* As many of the likeliest as the request asked for. */
  size_t top_count;
  /* Set only for a token of the prompt, which the key "score_from" asks for: the logits from which
   * it was predicted, one for each id. */
  const float* prompt_logits;
  size_t logit_count;
  size_t prompt_tokens;
  size_t cached_tokens;     /* Those of them that were not computed again. */
  const gs_status* failure; /* With GS_FINISH_FAILURE. Its code may be CANCELLED. */
  gs_finish finish;
  /* The token is the prompt's. The key "echo" asks for a first such piece, with the prompt's text
   * and its first token, whose log-probability is NaN. */
  int32_t is_prompt;
  double waited_seconds; /* Before the request's first step. */

  /* For a chat, the text once more, told apart. Calls come with the finish. */
  const char* content;
  size_t content_bytes;
  const char* reasoning;
  size_t reasoning_bytes;
  const gs_tool_call* calls;
  size_t call_count;
} gs_text_piece;

/* Hears a request's pieces in order, within step or close, with no lock held. Exactly one piece has
 * a finish, and it is the last. All requests wait for it. It may submit and cancel. */
typedef struct gs_text_listener {
  void* context;
  void (*receive)(void* context, const gs_text_piece* piece);
} gs_text_listener;

/* May be left zero. It is asked between launches, as gs_run_memory's is. */
typedef struct gs_interruption {
  void* context;
  int32_t (*is_cancelled)(void* context);
} gs_interruption;

typedef struct gs_text_step {
  size_t struct_size;
  size_t tokens;       /* That went through the model. */
  int32_t is_decoding; /* None of them was a prompt's. */
  int32_t has_more;    /* Some request is unfinished. */
} gs_text_step;

/* A text, a pair of texts, or ids. Never grows. */
typedef struct gs_encoder_input {
  const char* text;
  size_t text_bytes;
  const char* pair; /* For a reranker, the document; text is the query. */
  size_t pair_bytes;
  const int32_t* ids; /* If not NULL, in place of both. */
  size_t id_count;
  const int32_t* types; /* For each id, or NULL if all are 0. */
} gs_encoder_input;

typedef struct gs_text {
  size_t struct_size;

  /* Loads the model. The source's path is a checkpoint's folder, a GGUF file or a hub id. Only its
   * path, observer, kernels and fingerprint are read. Options that the engine's manifest does not
   * declare go to the graph manager. [concurrent] */
  gs_status* (*open)(void* self, const gs_model_source* source, gs_options options,
                     gs_text_engine** out);
  /* Unfinished requests end as cancelled. [serial] */
  void (*close)(gs_text_engine* engine);

  /* Each writes a JSON object. None waits for a step. [concurrent] */
  gs_status* (*describe)(gs_text_engine* engine, gs_text_sink out);
  gs_status* (*statistics)(gs_text_engine* engine, gs_text_sink out);
  gs_status* (*gears)(gs_text_engine* engine, gs_text_sink out); /* See steps/gear_figures.hpp. */

  /* Checks and tokenizes a request, a JSON object, on the calling thread, and queues it. A prompt
   * beyond the context is OUT_OF_RANGE. After a refusal the listener hears nothing. [concurrent] */
  gs_status* (*submit)(gs_text_engine* engine, const char* request_json, size_t bytes,
                       gs_text_listener listener, gs_request_id* out);

  /* The next step ends the request, and frees its pages, before it runs the model. An id that has
   * finished is passed over. [concurrent] */
  void (*cancel)(gs_text_engine* engine, gs_request_id id);

  /* Runs the model once, if there is work. After CANCELLED every request goes on in later steps,
   * unchanged. Any other failure also ends the requests that were in the step. Steps may not
   * overlap each other. [concurrent] with the rest. */
  gs_status* (*step)(gs_text_engine* engine, gs_interruption interruption, gs_text_step* out);

  /* Runs an embedder or a reranker on the calling thread, on inputs that it packs with no padding.
   * out gets describe's "output_size" floats for each: an embedding, or a pair's scores. A text
   * beyond the model's limit loses its end, which the statistics count. [concurrent] */
  gs_status* (*encode)(gs_text_engine* engine, const gs_encoder_input* inputs, size_t count,
                       gs_interruption interruption, float* out);

  /* Gives the ids that encode would run for an input, and refuses what it would. [concurrent] */
  gs_status* (*tokenize)(gs_text_engine* engine, const gs_encoder_input* input, gs_id_sink out);

  /* Valid until close. It has no bytes without a tokenizer. [concurrent] */
  gs_token (*token)(gs_text_engine* engine, int32_t id);
} gs_text;

GS_EXTERN_C_END
#endif
