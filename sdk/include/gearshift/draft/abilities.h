/* What a second backend can do beyond backend.h. This interface may still change.
 *
 * The plugin of backend.NAME offers the table as abilities.NAME. Each ability is optional. It
 * is used only if query_features has a record of its name, and the negotiator agrees (feature.h).
 * All are at version 1. */
#ifndef GEARSHIFT_DRAFT_ABILITIES_H
#define GEARSHIFT_DRAFT_ABILITIES_H
#include "gearshift/backend.h"
GS_EXTERN_C_BEGIN

#define GS_ABILITIES_ID "gearshift.draft.abilities/1"

#define GS_FEATURE_DEVICE_PORTS "DevicePorts"
#define GS_FEATURE_DEVICE_COPY "DeviceCopy"
#define GS_FEATURE_DEVICE_FILL "DeviceFill"
#define GS_FEATURE_PINNED_MEMORY "PinnedMemory"
#define GS_FEATURE_REPLAY "Replay"
#define GS_FEATURE_DEFERRED_CALLS "DeferredCalls"
#define GS_FEATURE_DEVICE_CLOCK "DeviceClock"
#define GS_FEATURE_FREE_MEMORY "FreeMemory"

typedef struct gs_recorded_work gs_recorded_work; /* Opaque; defined by the backend. */

enum {
  /* A flag of gs_kernel. Its launch does nothing but queue work on launch->stream, and the same
   * work whenever it gets the same shapes and memory. So a replay may stand in for the call. */
  GS_KERNEL_REPLAYABLE = 1 << 16
};

typedef struct gs_abilities {
  size_t struct_size;
  const gs_backend* backend; /* Whose these are. They are never used with another table. */

  /* DevicePorts: a block that one gs_device allocated serves the others that are open with the same
   * options, so a caller can keep a model's inputs and outputs there (docs/reference/abilities.md).
   *
   * INVALID_ARGUMENT unless these bytes, more than zero, lie within a live block that the device
   * can use. The handle may be anything, such as a host address. Each run asks. [concurrent] */
  gs_status* (*check_memory)(gs_device* device, gs_memory memory, size_t bytes);

  /* DeviceCopy: queues a copy of more than zero bytes. The two sides do not overlap. [serial] */
  gs_status* (*copy)(gs_stream* stream, gs_memory source, size_t bytes, gs_memory target);

  /* DeviceFill: queues setting more than zero bytes to one value. [serial] */
  gs_status* (*fill)(gs_stream* stream, gs_memory target, size_t bytes, uint8_t value);

  /* PinnedMemory: host memory, aligned to GS_BLOCK_ALIGNMENT, that upload and download reach
   * without the host's help. After OUT_OF_MEMORY the runtime does without. [concurrent] */
  gs_status* (*allocate_pinned)(gs_device* device, size_t bytes, void** out_address);
  /* No queued work uses it. [concurrent] */
  void (*release_pinned)(gs_device* device, void* address, size_t bytes);

  /* Replay: between these two, the stream's work is noted down and not done. That work is uploads,
   * downloads, copies, fills and replayable launches; no other call is made on the stream. Earlier
   * work may still be under way. Even after a failure, end_recording leaves the stream as it was
   * before. If it answers UNSUPPORTED, that work is launched one by one from then on. [serial] */
  gs_status* (*begin_recording)(gs_stream* stream);
  gs_status* (*end_recording)(gs_stream* stream, gs_recorded_work** out);

  /* Queues the work again, on the stream that recorded it. It reads what the memory holds by then,
   * and fails as the work itself would. Memory may be released while a recording names it. That one
   * is replayed only if the same handle comes back, and then works on the new block. [serial] */
  gs_status* (*replay)(gs_stream* stream, gs_recorded_work* recording);
  /* No replay of it is queued, and its stream still exists. [serial] */
  void (*destroy_recording)(gs_recorded_work* recording);

  /* DeferredCalls: as enqueue, but later work on the device need not wait for the call. It may come
   * as late as the next wait that covers it, on the thread that waits. [serial] */
  gs_status* (*defer)(gs_stream* stream, gs_status* (*function)(void* context), void* context);

  /* DeviceClock: notes when the device gets this far, as a time of CLOCK_MONOTONIC. *out_ns is
   * written before any later call on the stream is made, unless the stream fails. [serial] */
  gs_status* (*mark_time)(gs_stream* stream, int64_t* out_ns);

  /* FreeMemory: about how much more could be allocated now. [concurrent] */
  gs_status* (*free_bytes)(gs_device* device, uint64_t* out);
} gs_abilities;

GS_EXTERN_C_END
#endif
