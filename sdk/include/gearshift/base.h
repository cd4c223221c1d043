/* What every other header needs: struct growth, statuses, options and text.
 *
 * Each function is tagged with the calls that may overlap it:
 *   [control]    one at a time per plugin
 *   [serial]     alone on its object
 *   [concurrent] any number at once
 * Arguments, those of callbacks too, are borrowed for the call unless a comment says otherwise. A
 * function that ends an object is [serial], and takes NULL only if it says so. Text is UTF-8.
 *
 * Start each struct from zeros, and set struct_size, if it has one, to its sizeof; for an output
 * the caller does so. A struct without struct_size never grows. Leave reserved members and
 * undefined flags zero, and ignore those of a peer. More in docs/reference/compatibility.md. */
#ifndef GEARSHIFT_BASE_H
#define GEARSHIFT_BASE_H
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#ifdef __cplusplus
#define GS_EXTERN_C_BEGIN extern "C" {
#define GS_EXTERN_C_END }
#else
#define GS_EXTERN_C_BEGIN
#define GS_EXTERN_C_END
#endif
GS_EXTERN_C_BEGIN

#define GS_ABI_VERSION 1
#define GS_EXPORT __attribute__((visibility("default")))

/* A struct that opens with struct_size only ever grows at its end. True if the side that filled in
 * *object knew of member: no struct has padding, so its size ends where a member does. A member
 * that is absent or zero means the behaviour before it existed. */
#define GS_HAS(type, object, member) ((object)->struct_size > offsetof(type, member))

/* Later releases may add codes. Treat one that you do not know as GS_FAILED. */
typedef int32_t gs_code;
enum {
  GS_INVALID_ARGUMENT = 1, /* Bad usage or bad input. */
  GS_NOT_FOUND = 2,
  GS_ALREADY_EXISTS = 3,
  GS_FAILED_PRECONDITION = 4,
  GS_OUT_OF_RANGE = 5,
  GS_UNSUPPORTED = 6, /* Valid, but nothing installed implements it. */
  GS_OUT_OF_MEMORY = 7,
  GS_IO_ERROR = 8,
  GS_CANCELLED = 9,
  GS_DEADLINE_EXCEEDED = 10,
  GS_FAILED = 11, /* The work ran and did not succeed. */
  GS_INTERNAL = 12
};

/* A failure; NULL is success. The receiver owns it and ends it with gs_status_free. It carries its
 * own release function, so it returns to the allocator that made it. After a failure, outputs are
 * untouched unless a comment says otherwise. */
typedef struct gs_status {
  size_t struct_size;
  const char* message;           /* Never NULL. */
  void (*release)(void* status); /* NULL if the status is static. */
  gs_code code;
  uint32_t reserved;
} gs_status;

/* Copies message. Never returns NULL. */
static inline gs_status* gs_status_new(gs_code code, const char* message) {
  static gs_status out_of_memory = {sizeof(gs_status), "out of memory", NULL, GS_OUT_OF_MEMORY, 0};
  const size_t bytes = strlen(message) + 1;
  gs_status* status = (gs_status*)malloc(sizeof(gs_status) + bytes);
  if (status == NULL) return &out_of_memory;
  status->struct_size = sizeof(gs_status);
  status->message = (const char*)memcpy(status + 1, message, bytes);
  status->release = free;
  status->code = code;
  status->reserved = 0;
  return status;
}

/* Accepts NULL. */
static inline void gs_status_free(gs_status* status) {
  if (status != NULL && status->release != NULL) status->release(status);
}

typedef struct gs_option {
  const char* name;
  const char* value;
} gs_option;

/* The last of two options with one name wins. An empty value counts as absent. */
typedef struct gs_options {
  const gs_option* items;
  size_t count;
} gs_options;

/* Receives text in pieces, none of them terminated: one at a time, in order, and before the
 * function that was given the sink returns. */
typedef struct gs_text_sink {
  void* context;
  void (*write)(void* context, const char* text, size_t bytes);
} gs_text_sink;

GS_EXTERN_C_END
#endif
