/* The host's services: the one table that plugins and embedding programs both call. */
#ifndef GEARSHIFT_HOST_H
#define GEARSHIFT_HOST_H
#include "gearshift/base.h"
GS_EXTERN_C_BEGIN

typedef int32_t gs_log_level;
enum { GS_LOG_DEBUG = 0, GS_LOG_INFO = 1, GS_LOG_WARNING = 2, GS_LOG_ERROR = 3 };

/* A loaded feature, valid until the host is destroyed. */
typedef struct gs_feature {
  const void* table; /* The interface's function table. */
  void* self;        /* The first argument of those functions that take one. */
  uint32_t major;
  uint32_t minor;
} gs_feature;

/* A feature as its manifest declares it. It and its strings last only for the visit. */
typedef struct gs_feature_info {
  size_t struct_size;
  const char* name;
  const char* plugin;
  const char* path;
  uint32_t major;
  uint32_t minor;
} gs_feature_info;

/* It and its strings are valid until the host is destroyed. */
typedef struct gs_host gs_host;
struct gs_host {
  size_t struct_size;
  const char* release;               /* Such as "0.1.0". */
  const char* executable_path;       /* The gearshift command that belongs to this host. */
  const char* const* plugin_folders; /* In search order, ending with NULL. */

  /* [concurrent] */
  void (*log)(const gs_host* host, gs_log_level level, const char* message);

  /* Loads the chosen plugin, and those it needs, on first use. version is "1" (any 1.x), "1.2"
   * (1.2 or a later 1.x), "=1.2", a range such as ">=1.2,<3", or NULL (any); the user's pins and
   * lock narrow it further. NOT_FOUND names the versions found and the folders searched.
   * INVALID_ARGUMENT if the feature implements another interface. [concurrent] */
  gs_status* (*acquire)(const gs_host* host, const char* name, const char* version,
                        const char* interface_id, gs_feature* out);

  /* Visits, in search order, the feature chosen for each name that implements the interface.
   * Loads nothing; visit may call acquire. [concurrent] */
  void (*list_features)(const gs_host* host, const char* interface_id,
                        void (*visit)(void* context, const gs_feature_info* feature),
                        void* context);

  /* Checks a JSON object of options against the schema of step, which is "group.verb" or
   * "group.verb@VERSION". Loads nothing. [concurrent] */
  gs_status* (*check_step)(const gs_host* host, const char* step, const char* options_json);

  /* Checks, then runs. Relative paths start at the working folder. result receives a JSON object,
   * after a failure too if the step had set any of it. [concurrent] */
  gs_status* (*run_step)(const gs_host* host, const char* step, const char* options_json,
                         gs_text_sink result);

  /* Non-zero once the user has asked to stop; long work then returns CANCELLED. [concurrent] */
  int32_t (*is_cancelled)(const gs_host* host);

  /* Since 0.2; test with GS_HAS. Checks options against those that a feature's manifest declares,
   * and those of the features that it passes options to. owner is "FEATURE[@VERSION]", with ":CALL"
   * after it for the options that are declared for one call alone. If all are right, visit gets
   * each that has a value or a default, once: without spaces around it, a number in decimal, a
   * boolean as "0" or "1". Its strings last only for the visit. Otherwise INVALID_ARGUMENT names
   * each mistake. Loads nothing. [concurrent] */
  gs_status* (*check_options)(const gs_host* host, const char* owner, gs_options options,
                              void (*visit)(void* context, const gs_option* option), void* context);
};

GS_EXTERN_C_END
#endif
