/* Conformance suites: the checks that `gearshift plugins check` runs on each feature of a plugin.
 * Whoever defines an interface can offer checks for it. They run in a process of their own, so one
 * may provoke a crash or a hang. */
#ifndef GEARSHIFT_CONFORMANCE_H
#define GEARSHIFT_CONFORMANCE_H
#include "gearshift/host.h"
GS_EXTERN_C_BEGIN

#define GS_CONFORMANCE_ID "gearshift.conformance/1"

/* The feature under test. It and its strings are valid until run returns. */
typedef struct gs_check_subject gs_check_subject;
struct gs_check_subject {
  size_t struct_size;
  const gs_host* host; /* It prefers the file under test to any other. */
  const char* name;
  const gs_feature* feature;
  const char* manifest_json;  /* Its plugin's whole manifest. */
  const char* scratch_folder; /* Empty at first, and removed afterwards. */
  const char* const* samples; /* Paths that the user gave for it; the suite says what they hold. */
  size_t sample_count;
  uint64_t seed; /* Equal seeds must give equal inputs. */

  /* Says what the check is at. The last note is shown with the verdict, or a crash. [serial] */
  void (*note)(const gs_check_subject* subject, const char* text);

  /* Nothing could be tested: a run that then returns NULL has not passed. [serial] */
  void (*skip)(const gs_check_subject* subject, const char* reason);
};

enum {
  /* It looks at the table, and calls nothing. Such checks come first, and if one fails, no others
   * run. A feature that has only these is reported as having no suite. */
  GS_CHECK_TABLE = 1
};

typedef struct gs_check {
  size_t struct_size;
  const char* interface_id; /* Of the features that it is for. */
  const char* name;         /* A word or two. */
  uint64_t flags;

  /* A failure says what was found and what was wanted. [control] */
  gs_status* (*run)(void* self, const gs_check_subject* subject);
} gs_check;

typedef struct gs_conformance {
  size_t struct_size;
  const gs_check* const* checks;
  size_t check_count;
} gs_conformance;

GS_EXTERN_C_END
#endif
