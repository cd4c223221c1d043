/* A backend, named backend.NAME, owns a device's memory and streams. Its kernels are offered
 * separately (operator.h), so that any plugin can add to them. */
#ifndef GEARSHIFT_BACKEND_H
#define GEARSHIFT_BACKEND_H
#include "gearshift/tensor.h"
GS_EXTERN_C_BEGIN

#define GS_BACKEND_ID "gearshift.backend/1"

/* Blocks, and the tensors and workspaces that are laid out in them, start at multiples of this.
 * A caller's inputs and outputs need not. */
#define GS_BLOCK_ALIGNMENT 64

typedef struct gs_device gs_device; /* Opaque; defined by the backend. */
typedef struct gs_stream gs_stream; /* An in-order queue of work. */

enum {
  /* Handles are addresses, and kernels can use host memory as it is. */
  GS_BACKEND_HOST_ADDRESSABLE = 1
};

typedef struct gs_backend {
  size_t struct_size;
  uint64_t flags;

  /* Reads "threads" and the options that start with its own NAME and a dot. [concurrent] */
  gs_status* (*open)(void* self, gs_options options, gs_device** out);
  /* Its streams are destroyed and its blocks released by now. [serial] */
  void (*close)(gs_device* device);

  /* bytes is above zero. These may be slow, since the caller pools blocks. [concurrent] */
  gs_status* (*allocate)(gs_device* device, size_t bytes, void** out_handle);
  void (*release)(gs_device* device, void* handle, size_t bytes);

  /* [concurrent] */
  gs_status* (*create_stream)(gs_device* device, gs_stream** out);
  /* The stream is idle. [serial] */
  void (*destroy_stream)(gs_stream* stream);

  /* Waits for all queued work, and returns its first failure. The stream stays usable. [serial] */
  gs_status* (*synchronize)(gs_stream* stream);

  /* Queue a copy. The host side has any alignment, and stays valid until synchronize. [serial] */
  gs_status* (*upload)(gs_stream* stream, const void* source, size_t bytes, gs_memory target);
  gs_status* (*download)(gs_stream* stream, gs_memory source, size_t bytes, void* target);
} gs_backend;

GS_EXTERN_C_END
#endif
