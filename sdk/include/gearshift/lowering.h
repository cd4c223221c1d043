/* lowering.compiler: from an ONNX model to programs, and from a program to executors.
 *
 * A program keeps its model alive and an executor its program, so they can be ended in any order.
 * All programs of one model share one copy of its weights. */
#ifndef GEARSHIFT_LOWERING_H
#define GEARSHIFT_LOWERING_H
#include "gearshift/model.h"
GS_EXTERN_C_BEGIN

#define GS_LOWERING_ID "gearshift.lowering/1"

typedef struct gs_model gs_model;
typedef struct gs_program gs_program;   /* Init, one Main per entry, and DeInit. */
typedef struct gs_executor gs_executor; /* A loaded program, serving one run at a time. */

enum {
  /* The compile cache is neither read nor written. That is quicker if other programs of the model
   * have loaded the weights already. */
  GS_COMPILE_UNCACHED = 1
};

typedef struct gs_compile_request {
  size_t struct_size;
  const char* name; /* For messages. */
  /* One entry per gear, with a shape for each model input: entry e's input i is at
   * [e * input count + i]. With no gears, the one entry takes whatever the model allows. */
  const gs_shape* gear_shapes;
  size_t gear_count;
  uint64_t flags; /* Since 0.3. */
} gs_compile_request;

/* The count sizes arrays in the middle of a struct, so it is final. */
enum {
  GS_USAGE_NODE_OUTPUT = 0,
  GS_USAGE_WORKSPACE = 1,
  GS_USAGE_SHAPE_BUFFER = 2,
  GS_USAGE_COUNT = 3
};

/* Totals since load. */
typedef struct gs_executor_statistics {
  size_t struct_size; /* Set by the caller. */
  uint64_t runs;
  uint64_t shape_inferences;
  uint64_t pool_allocations;   /* Blocks that runs took from the executor's pools. */
  uint64_t system_allocations; /* Blocks that the pools took from the backend. */
  uint64_t live_bytes;         /* Now: tensors and workspaces. */
  uint64_t peak_bytes;
  uint64_t cached_bytes; /* Now: idle in the pools. */
  uint64_t weight_bytes; /* Held once for the whole model, apart from what is mapped. */
  uint64_t live_bytes_by_usage[GS_USAGE_COUNT];
  uint64_t peak_bytes_by_usage[GS_USAGE_COUNT];
  /* What gs_model_source's regions of these names must hold, whoever supplies them now. */
  uint64_t fixed_device_bytes;
  uint64_t fixed_accelerator_bytes;
} gs_executor_statistics;

typedef int32_t gs_cache_outcome;
enum { GS_CACHE_OFF = 0, GS_CACHE_MISS = 1, GS_CACHE_HIT = 2 };

typedef struct gs_lowering {
  size_t struct_size;

  /* Imports and checks a model; UNSUPPORTED lists every operator that nothing can run. Takes the
   * options that its manifest declares, such as "backend", "threads" and "streams", and those of
   * the backends, and refuses any other. Each backend is given all of them, checked, and the
   * defaults of its own. [concurrent] */
  gs_status* (*open_model)(void* self, const gs_model_source* source, gs_options options,
                           gs_model** out);
  void (*close_model)(gs_model* model);

  /* Valid until close_model. [concurrent] */
  const gs_signature* (*signature)(const gs_model* model);

  /* Compiles gears in parallel, up to the thread limit. An error names the gear. [concurrent] */
  gs_status* (*compile)(gs_model* model, const gs_compile_request* request, gs_program** out);
  void (*destroy_program)(gs_program* program);

  /* Writes a JSON object; docs/reference/model-steps.md lists its keys. [concurrent] */
  gs_status* (*describe)(const gs_program* program, gs_text_sink out);

  /* Runs Init. The first load of a model's programs also packs its weights. [concurrent] */
  gs_status* (*load)(const gs_program* program, gs_executor** out);
  /* Runs DeInit. [serial] */
  void (*unload)(gs_executor* executor);

  /* Runs one entry's Main to its end. inputs are tensors in the signature's order; those that
   * do not fit the entry are INVALID_ARGUMENT. The executor survives any failure. [serial] */
  gs_status* (*run)(gs_executor* executor, size_t entry, const gs_tensor* inputs,
                    size_t input_count, gs_output_allocator outputs);

  /* [serial] */
  void (*statistics)(const gs_executor* executor, gs_executor_statistics* out);

  /* Gives the memory that is idle in the executor's pools back to the system. [serial] */
  void (*trim)(gs_executor* executor);

  /* Whether the program came from the cache of docs/reference/compile-cache.md. [concurrent] */
  gs_cache_outcome (*cache_outcome)(const gs_program* program);

  /* The size of a weight buffer that holds what the model's live programs need. [concurrent] */
  size_t (*weight_size)(const gs_model* model);

  /* As run, in the caller's memory. With output buffers, outputs may be left zero. [serial] */
  gs_status* (*run_in)(gs_executor* executor, size_t entry, const gs_tensor* inputs,
                       size_t input_count, gs_output_allocator outputs,
                       const gs_run_memory* memory);

  /* Since 0.2. How many states the model declares; see draft/state.h. [concurrent] */
  size_t (*state_count)(const gs_model* model);

  /* Since 0.4, as are the next two. An estimate of the memory that a program takes with one
   * executor, apart from the weights. [concurrent] */
  size_t (*program_bytes)(const gs_program* program);

  /* The compile cache keeps one short note of the caller's for a model and its options. Reading
   * gives nothing if there is no intact one. Without a cache, both do nothing. [concurrent] */
  gs_status* (*read_note)(gs_model* model, gs_text_sink out);
  gs_status* (*write_note)(gs_model* model, const char* text, size_t bytes);
} gs_lowering;

GS_EXTERN_C_END
#endif
