/* Text to token ids and back, and chats to ids. The feature is tokenizer.reader.
 * This is a draft: any release may change it. */
#ifndef GEARSHIFT_DRAFT_TOKENIZER_H
#define GEARSHIFT_DRAFT_TOKENIZER_H
#include "gearshift/base.h"
GS_EXTERN_C_BEGIN

#define GS_TOKENIZERS_ID "gearshift.draft.tokenizers/1"

typedef struct gs_tokenizer gs_tokenizer;
typedef struct gs_detokenizer gs_detokenizer; /* Decodes one text, a token at a time. */

/* Its pointers are valid until the tokenizer is closed. */
typedef struct gs_tokenizer_info {
  size_t struct_size;
  const int32_t* stop_ids; /* Those that end a generated text, ascending. */
  size_t stop_count;
  int32_t vocabulary_size; /* The highest id, plus one. */
  int32_t bos_id;          /* -1 if there is none. */
  int32_t has_chat_template;
  uint32_t reserved;
} gs_tokenizer_info;

/* What a token adds in the middle of a text, valid until the tokenizer is closed. */
typedef struct gs_token {
  const char* bytes; /* May be part of a character. Empty for an id that has no token. */
  size_t byte_count;
  int32_t is_special; /* Decoding leaves it out, unless asked to keep it. */
  uint32_t reserved;
} gs_token;

enum {
  GS_ENCODE_FRAMED = 1, /* Adds the tokens that the model expects around a text: BOS, [CLS]. */
  GS_ENCODE_LITERAL = 2 /* The spelling of a control token is text like any other. */
};

typedef struct gs_encode_request {
  size_t struct_size;
  const char* text;
  size_t text_bytes;
  const char* pair; /* A second text, or NULL. */
  size_t pair_bytes;
  size_t max_tokens; /* 0 for any number. The longer text loses its end first; the frame stays. */
  uint32_t flags;
  uint32_t reserved;
} gs_encode_request;

/* The JSON is terminated, and the order of its keys reaches the prompt. */
typedef struct gs_chat_request {
  size_t struct_size;
  const char* messages_json; /* A list of objects. */
  const char* tools_json;    /* A list, or NULL. */
  const char* extras_json;   /* An object of further variables for the template, or NULL. */
  int64_t unix_time;         /* For templates that print the date; 0 for now. */
  int32_t add_generation_prompt;
  uint32_t reserved;
} gs_chat_request;

/* Called once, unless the function fails. types says of which text of a pair each id is. */
typedef struct gs_id_sink {
  void* context;
  void (*write)(void* context, const int32_t* ids, const int32_t* types, size_t count);
} gs_id_sink;

enum {
  GS_DECODE_KEEP_SPECIAL = 1,
  GS_DECODE_CONTINUATION = 2 /* The ids continue a text, so a leading space is kept. */
};

typedef struct gs_tokenizers {
  size_t struct_size;

  /* path is a checkpoint's folder or a GGUF file. UNSUPPORTED names a part that is not known. The
   * caller ends *out with close, after its detokenizers. [concurrent] */
  gs_status* (*open)(void* self, const char* path, gs_tokenizer** out);
  void (*close)(gs_tokenizer* tokenizer);

  /* [concurrent] */
  gs_status* (*describe)(const gs_tokenizer* tokenizer, gs_tokenizer_info* out);

  /* [concurrent] */
  gs_token (*token)(const gs_tokenizer* tokenizer, int32_t id);

  /* INVALID_ARGUMENT if a text is not UTF-8. [concurrent] */
  gs_status* (*encode)(const gs_tokenizer* tokenizer, const gs_encode_request* request,
                       gs_id_sink ids);

  /* Renders the chat template and encodes the result, in which only the template's own text makes
   * control tokens. FAILED_PRECONDITION if there is no template; INVALID_ARGUMENT if it refuses
   * the chat. text.write may be NULL. [concurrent] */
  gs_status* (*encode_chat)(const gs_tokenizer* tokenizer, const gs_chat_request* request,
                            gs_id_sink ids, gs_text_sink text);

  /* The caller ends *out with end_decoding. [concurrent] */
  gs_status* (*start_decoding)(const gs_tokenizer* tokenizer, uint32_t flags, gs_detokenizer** out);
  void (*end_decoding)(gs_detokenizer* detokenizer);

  /* Writes the whole characters that later ids cannot change, and with is_last all the rest. The
   * text is the same however the ids are divided among calls. Bytes that are no UTF-8 become
   * U+FFFD, and an id that has no token adds nothing. [serial] */
  gs_status* (*decode)(gs_detokenizer* detokenizer, const int32_t* ids, size_t count,
                       int32_t is_last, gs_text_sink text);
} gs_tokenizers;

GS_EXTERN_C_END
#endif
