/* A model's source, its signature and the way its outputs reach a caller. */
#ifndef GEARSHIFT_MODEL_H
#define GEARSHIFT_MODEL_H
#include "gearshift/memory.h"
#include "gearshift/observer.h"
#include "gearshift/tensor.h"
GS_EXTERN_C_BEGIN

struct gs_operators; /* See operator.h. */

typedef struct gs_model_source {
  size_t struct_size;
  /* An ONNX file. If it or its external data changes while the model loads: IO_ERROR. */
  const char* path;
  const gs_observer* observer; /* Optional. It outlives the model and all that is made from it. */
  /* Optional, and as long-lived: kernels for this model alone, asked before the installed ones,
   * and what they find in gs_launch's context. */
  const struct gs_operators* kernels;
  void* kernel_context;

  /* The rest is optional. The structs and names are copied; the memory that they describe stays in
   * use, and unchanged by the caller, until release. */

  /* The ONNX file's content. path is then not opened, and may be NULL: it names the model in
   * messages, and its folder is where external data is looked for. */
  const void* content;
  size_t content_bytes;
  const gs_file_content* files;
  size_t file_count;
  /* For the CPU's packed and copied weights, and for this model alone. If it is too small, there
   * is a warning and they are allocated. */
  gs_region weights;
  /* Where tensors of static shape lie, for the CPU and for a second backend. NULL: each executor
   * allocates a region when it loads. {NULL, 0}: no region; a run borrows from its pool. Otherwise
   * all executors use this one, and runs that share a region take turns. */
  const gs_region* fixed_device_memory;
  const gs_region* fixed_accelerator_memory;
  /* For what an executor allocates when it loads. With the option "always_external_allocator",
   * also for the runs that bring none. */
  const gs_allocators* allocators;
  /* Called once, on any thread, when nothing of this source is in use any more: perhaps before the
   * call that was given it returns, if that fails. It must not call Gearshift. */
  void (*release)(void* context);
  void* release_context;

  /* Since 0.4. Gets a short text while the model opens, which is equal for equal content, in any
   * process and under any path. That takes a pass over all of the model's files. */
  gs_text_sink fingerprint;
} gs_model_source;

/* Since 0.4. A port with any of these has a shape of one open size. */
enum {
  GS_PORT_ANY_RANK = 1, /* Each run may have another rank. */
  GS_PORT_SEQUENCE = 2, /* Its tensor is uint8, and holds items; see items.h. */
  GS_PORT_OPTIONAL = 4  /* Likewise. With both, it is an optional sequence. */
};

/* An input or output. */
typedef struct gs_port {
  size_t struct_size;
  const char* name;
  gs_type type;
  uint32_t reserved;
  gs_shape shape;                   /* GS_UNKNOWN_SIZE where the model leaves a size open. */
  const char* symbols[GS_MAX_RANK]; /* The model's name for each size, or "". Only hints. */
  uint32_t flags;                   /* Since 0.4, as is the next. */
  gs_type item_type;                /* Of a sequence or an optional. */
} gs_port;

/* A decoder's past and present, by their places in the signature. Never grows. */
typedef struct gs_kv_cache {
  size_t input;
  size_t output;
} gs_kv_cache;

typedef struct gs_signature {
  size_t struct_size;
  const char* name;
  const gs_port* const* inputs;
  size_t input_count;
  const gs_port* const* outputs;
  size_t output_count;
  /* With the option "kv_cache_in_place": the pairs that are stored length-first, and that may lie
   * in one buffer although outputs otherwise overlap no input. See docs/guide/decoders.md. */
  const gs_kv_cache* kv_caches;
  size_t kv_cache_count;
  /* Since 0.4. The inputs that have a default in the model. A run that feeds any of them has
   * input_count + default_count tensors, with the type 0 for each default that it leaves alone. The
   * first run to feed some set of them compiles the model for that, from its unchanged files. */
  const gs_port* const* defaults;
  size_t default_count;
  /* Since 0.4. What an ONNX file says of itself: producer_name, domain, model_version, doc_string
   * and graph_doc_string, as far as it has them; and its metadata_props, whose values may be empty.
   */
  gs_options description;
  gs_options metadata;
} gs_signature;

/* Kernels write results straight into the caller's memory. */
typedef struct gs_output_allocator {
  void* context;
  /* Called at most once per output and run, on the running thread, when its shape is known.
   * Returns bytes of host memory (or the device's, for one of the option "device_outputs"), aligned
   * to the element's size and overlapping no input. NULL fails the run, unless bytes is 0. The
   * memory stays the caller's, also after a failure. */
  void* (*allocate)(void* context, size_t output, gs_type type, const gs_shape* shape,
                    size_t bytes);
} gs_output_allocator;

GS_EXTERN_C_END
#endif
