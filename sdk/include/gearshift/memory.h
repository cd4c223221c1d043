/* Memory that a caller supplies, to a model or to one run. See docs/reference/memory.md. */
#ifndef GEARSHIFT_MEMORY_H
#define GEARSHIFT_MEMORY_H
#include "gearshift/tensor.h"
GS_EXTERN_C_BEGIN

/* Never grows. */
typedef struct gs_allocator {
  void* context;
  /* bytes is above zero. Returns a block that is aligned to 64 bytes, or NULL. [concurrent] */
  void* (*allocate)(void* context, size_t bytes);
  /* Gets back a block that nothing touches any more, with its size. [concurrent] */
  void (*release)(void* context, void* block, size_t bytes);
} gs_allocator;

/* Those that are left zero are not supplied. */
typedef struct gs_allocators {
  size_t struct_size;
  gs_allocator device;      /* The CPU backend's tensors and workspaces: ordinary memory. */
  gs_allocator accelerator; /* Those of a second backend. Its blocks are that backend's handles. */
  gs_allocator host;        /* Shapes and small indices: ordinary memory. */
} gs_allocators;

/* Aligned to 64 bytes. Never grows. */
typedef struct gs_region {
  void* address;
  size_t bytes;
} gs_region;

/* The content of a file of ONNX external data, which is then never opened. Never grows. */
typedef struct gs_file_content {
  const char* name; /* Only its last part counts. Of two with one name, the later wins. */
  const void* data;
  size_t bytes;
} gs_file_content;

/* Memory for one output, on the terms of gs_output_allocator (model.h). Never grows. */
typedef struct gs_output_buffer {
  void* data;
  size_t bytes;
  /* Set by the run. With the option "trust_shape_on_out_tensor", set by the caller instead. */
  gs_shape shape;
} gs_output_buffer;

enum {
  /* The option "auto_gears" takes no notice of this run. It uses a gear that fits all the same. */
  GS_RUN_EARNS_NO_GEAR = 1
};

/* What a caller brings to one run. All of it is optional, and the caller's again at the end. */
typedef struct gs_run_memory {
  size_t struct_size;
  /* One for each output. The run's output allocator, if it has one, stands in for a buffer that is
   * too small, unless the option "always_zero_copy" is set. */
  gs_output_buffer* outputs;
  size_t output_count;
  /* For this run's intermediate tensors. They get every block back before the run ends. */
  const gs_allocators* allocators;

  /* Asked on the run's own thread: before it starts, between launches and in each turn of a Loop.
   * So it must be quick. Non-zero ends the run with CANCELLED. */
  int32_t (*is_cancelled)(void* cancel_context);
  void* cancel_context;

  uint64_t flags; /* Since 0.4. GS_RUN_ ones. */
} gs_run_memory;

GS_EXTERN_C_END
#endif
