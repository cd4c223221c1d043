/* Optional features. The runtime and a backend ship apart, so they compare versions before one is
 * used. The backend's side is gs_backend's query_features. */
#ifndef GEARSHIFT_FEATURE_H
#define GEARSHIFT_FEATURE_H
#include "gearshift/base.h"
GS_EXTERN_C_BEGIN

#define GS_NEGOTIATOR_ID "gearshift.negotiator/1"
#define GS_OPTIONAL_FEATURE_ID "gearshift.optional_feature/1"

/* Gearshift's own, both at version 1. A profile then has each kernel's attributes, and its memory
 * traffic as the sizes of its tensors give it. */
#define GS_FEATURE_ATTRIBUTES "ATTR"
#define GS_FEATURE_MEMORY_ACCESS "MemoryAccess"

#define GS_MAX_FEATURE_RECORDS 1024

/* One feature that a backend offers. Each member is terminated, and none is empty. A later version
 * may append members to these 256 bytes, so a query also tells the size of a record.
 *
 *   {GS_FEATURE_ATTRIBUTES, "1", "1", "all", "all", "Update Gearshift to see attributes."} */
typedef struct gs_feature_record {
  char name[64];
  char compatibility[16];     /* "1" if it also serves those who know an older version. */
  char version[16];           /* Decimal digits, compared as a number. */
  char component[16];         /* Whom it addresses: "all" or "gearshift". */
  char component_version[16]; /* "all", or exactly gs_host's release. */
  char info[128];             /* For a user whose runtime cannot use the feature. */
} gs_feature_record;

/* A plugin offers this table to make another name known. It cannot replace a name that is. */
typedef struct gs_optional_feature {
  size_t struct_size;
  const char* name; /* As in the records: 1 to 63 bytes. */
  uint64_t version;
} gs_optional_feature;

typedef int32_t gs_feature_reason;
enum {
  GS_REASON_SAME_VERSION = 1,
  GS_REASON_NEWER_AND_COMPATIBLE = 2,
  /* With all that follow, the feature is off. */
  GS_REASON_NEWER_AND_INCOMPATIBLE = 3,
  GS_REASON_PROVIDER_TOO_OLD = 4,
  GS_REASON_UNKNOWN_FEATURE = 5,
  GS_REASON_NOT_OFFERED = 6,
  GS_REASON_MALFORMED = 7,
  GS_REASON_QUERY_UNSUPPORTED = 8,
  GS_REASON_QUERY_FAILED = 9,
  GS_REASON_NOT_INITIALISED = 10
};

/* The caller sets struct_size. */
typedef struct gs_feature_decision {
  size_t struct_size;
  int32_t supported;
  gs_feature_reason reason;
  const char* reason_text; /* Static, such as "provider too old". */
  char info[128];          /* The record's, or empty. */
} gs_feature_decision;

/* feature.negotiator. A backend is named as in the option "backend": "cpu" for backend.cpu. */
typedef struct gs_negotiator {
  size_t struct_size;

  /* Asks the backend, and replaces all that was known of it in one step. Lowering calls it whenever
   * it opens one. A query that fails or is missing is logged, unless it went the same way last
   * time, and turns the features off; only a backend that cannot be had is a failure. [concurrent]
   */
  gs_status* (*init)(void* self, const char* backend);

  /* Valid at any time, and logs nothing. [concurrent] */
  gs_status* (*is_support_feature)(void* self, const char* backend, const char* feature,
                                   gs_feature_decision* out);

  /* Writes a JSON object: backend, and features, each with its name, version, provider_version,
   * supported, reason and info. A version that is not known is null. [concurrent] */
  gs_status* (*report)(void* self, const char* backend, gs_text_sink out);
} gs_negotiator;

GS_EXTERN_C_END
#endif
