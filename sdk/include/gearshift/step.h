/* A step is a feature named group.verb. From the option schema in its manifest the host derives a
 * subcommand, its --help and the checking of pipelines. */
#ifndef GEARSHIFT_STEP_H
#define GEARSHIFT_STEP_H
#include "gearshift/host.h"
GS_EXTERN_C_BEGIN

#define GS_STEP_ID "gearshift.step/1"

/* One run of a step. Its options have passed the schema, have their defaults, and their paths are
 * absolute. It and its strings are valid until run returns. All functions are [serial]. */
typedef struct gs_step_call gs_step_call;
struct gs_step_call {
  size_t struct_size;
  const gs_host* host;
  const char* options_json; /* All options as one object. */

  /* How many values an option has: 0 if absent, more than 1 only if it is repeated. */
  size_t (*count)(const gs_step_call* call, const char* option);

  /* A value that is absent or of another type reads as NULL or 0. Booleans are integers. */
  const char* (*text)(const gs_step_call* call, const char* option, size_t index);
  int64_t (*integer)(const gs_step_call* call, const char* option, size_t index);
  double (*number)(const gs_step_call* call, const char* option, size_t index);

  /* Each sets one key of the result. Malformed JSON fails the step once it returns. */
  void (*set_text)(const gs_step_call* call, const char* key, const char* value);
  void (*set_integer)(const gs_step_call* call, const char* key, int64_t value);
  void (*set_number)(const gs_step_call* call, const char* key, double value);
  void (*set_json)(const gs_step_call* call, const char* key, const char* json);

  /* Optional to call: what people see in place of the table that the host makes of the result. */
  void (*set_summary)(const gs_step_call* call, const char* text);

  /* Since 0.2; test with GS_HAS. Shows people text now, in place of that table and ahead of the
   * summary. A piece may end anywhere, even within a character. IO_ERROR if it cannot be shown, as
   * when the reader has left; the step may then stop or go on. */
  gs_status* (*stream)(const gs_step_call* call, const char* text, size_t bytes);
};

typedef struct gs_step {
  size_t struct_size;

  /* Keys set before a failure are still shown. The command exits with 2 for INVALID_ARGUMENT,
   * NOT_FOUND, OUT_OF_RANGE and UNSUPPORTED, and with 1 for other failures. [concurrent] */
  gs_status* (*run)(void* self, const gs_step_call* call);
} gs_step;

GS_EXTERN_C_END
#endif
