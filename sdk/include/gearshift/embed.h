/* Embedding: a program links libgearshift, makes a host, and then calls the same table as plugins
 * do. A process may have several, which share only the loaded libraries and their threads. */
#ifndef GEARSHIFT_EMBED_H
#define GEARSHIFT_EMBED_H
#include "gearshift/host.h"
GS_EXTERN_C_BEGIN

enum {
  /* Search neither GEARSHIFT_PLUGIN_PATH nor the folder beside the library. */
  GS_HOST_ONLY_GIVEN_FOLDERS = 1
};

typedef struct gs_host_options {
  size_t struct_size;
  const char* const* plugin_folders; /* Searched first, in this order. */
  size_t plugin_folder_count;
  uint32_t flags;
  int32_t verbosity; /* Above 0 adds debug messages; below 0 leaves only errors. */

  /* Optional. Takes the place of standard error, until the host is destroyed. [concurrent] */
  void (*log)(void* context, gs_log_level level, const char* message);
  void* log_context;

  /* Each is FEATURE@RANGE, as for the command's --pin. Of two for one feature, the later holds. */
  const char* const* pins;
  size_t pin_count;
  const char* lock_path; /* Optional. Only the plugins in this lock file are loaded. */
} gs_host_options;

/* Reads the manifests in the plugin folders and loads nothing. options may be NULL. The caller
 * ends *out with gs_host_destroy. [concurrent] */
GS_EXPORT gs_status* gs_host_create(const gs_host_options* options, const gs_host** out);

/* Accepts NULL. Whatever was made through the host's features is ended by now. [serial] */
GS_EXPORT void gs_host_destroy(const gs_host* host);

/* Since 0.2. As the host's run_step, and stream receives what the command would print for people,
 * as soon as the step has it: in whole characters, with '?' for each control character but line
 * ends and tabs. It is called on any thread, but never on two at once. Either write may be NULL.
 * [concurrent] */
GS_EXPORT gs_status* gs_host_run_step(const gs_host* host, const char* step,
                                      const char* options_json, gs_text_sink stream,
                                      gs_text_sink result);

enum { GS_PIPELINE_CHECK_ONLY = 1 /* Loads no plugin and runs no step. */ };

typedef struct gs_pipeline_request {
  size_t struct_size;
  const char* path;
  const char* const* assignments; /* Each is NAME=VALUE, as for the command's --set. */
  size_t assignment_count;
  uint64_t flags;
  gs_text_sink stream; /* Since 0.2; optional. As for gs_host_run_step. */
} gs_pipeline_request;

/* Checks the whole file, then runs its steps in order. result receives {"steps": {ID: RESULT}},
 * after a step's failure too; its write may be NULL. [concurrent] */
GS_EXPORT gs_status* gs_host_run_pipeline(const gs_host* host, const gs_pipeline_request* request,
                                          gs_text_sink result);

/* Sets what is_cancelled returns from now on. While it is set, no step starts. Safe in a signal
 * handler. [concurrent] */
GS_EXPORT void gs_host_set_cancelled(const gs_host* host, int32_t cancelled);

GS_EXTERN_C_END
#endif
