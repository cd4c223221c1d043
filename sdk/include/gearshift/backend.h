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
typedef struct gs_event gs_event;   /* A point in one stream that others can wait for. */
struct gs_feature_record;

enum {
  /* Handles are addresses, and kernels can use host memory as it is. */
  GS_BACKEND_HOST_ADDRESSABLE = 1,
  /* Its kernels do their work before launch returns, so lowering passes them to enqueue. */
  GS_BACKEND_HOST_KERNELS = 2
};

typedef struct gs_backend {
  size_t struct_size;
  uint64_t flags;

  /* Reads "threads" and the options that start with its own NAME and a dot. [concurrent] */
  gs_status* (*open)(void* self, gs_options options, gs_device** out);
  /* Its streams are destroyed and its blocks released by now. [serial] */
  void (*close)(gs_device* device);

  /* bytes is above zero, and a handle is never NULL. No queued work uses a block that is released.
   * These may be slow, since the caller pools blocks. [concurrent] */
  gs_status* (*allocate)(gs_device* device, size_t bytes, void** out_handle);
  void (*release)(gs_device* device, void* handle, size_t bytes);

  /* [concurrent] */
  gs_status* (*create_stream)(gs_device* device, gs_stream** out);
  /* The stream is idle. [serial] */
  void (*destroy_stream)(gs_stream* stream);

  /* Waits for all queued work, and returns its first failure. The stream stays usable. [serial] */
  gs_status* (*synchronize)(gs_stream* stream);

  /* Queue a copy of more than zero bytes. The host side has any alignment, and is left alone until
   * synchronize or an event shows that the copy is done. [serial] */
  gs_status* (*upload)(gs_stream* stream, const void* source, size_t bytes, gs_memory target);
  gs_status* (*download)(gs_stream* stream, gs_memory source, size_t bytes, void* target);

  /* How many streams of one executor can usefully work at once; at least 1. [concurrent] */
  size_t (*max_streams)(gs_device* device);

  /* Queues a call on a host thread. Its status counts as the work's. After a failure, a stream
   * skips such calls, kernels and copies until it is synchronized. [serial] */
  gs_status* (*enqueue)(gs_stream* stream, gs_status* (*function)(void* context), void* context);

  /* [concurrent] */
  gs_status* (*create_event)(gs_device* device, gs_event** out);
  /* The streams that used it are idle. [serial] */
  void (*destroy_event)(gs_event* event);

  /* The event is reached when the work queued so far is done or skipped, and then carries the
   * stream's failure, if any. It is recorded again only after its waits are over. [serial] */
  gs_status* (*record_event)(gs_stream* stream, gs_event* event);
  /* Later work starts after the event's latest record, and a failure passes to this stream. Both
   * belong to one device. [serial] */
  gs_status* (*wait_event)(gs_stream* stream, gs_event* event);
  /* The calling thread waits for the latest record, and gets a copy of its failure. [serial] */
  gs_status* (*synchronize_event)(gs_event* event);

  /* Optional; see feature.h. The backend owns the records, which last as long as self. UNSUPPORTED
   * means that it offers no optional features. [concurrent] */
  gs_status* (*query_features)(void* self, const struct gs_feature_record** out_records,
                               size_t* out_count, size_t* out_record_bytes);

  /* Optional. Writes whatever its kernels' choices depend on, apart from the options and the
   * plugin's own file: the chip, say, or a driver's version. It is part of the compile cache's key.
   * [concurrent] */
  gs_status* (*identify)(gs_device* device, gs_text_sink out);
} gs_backend;

GS_EXTERN_C_END
#endif
