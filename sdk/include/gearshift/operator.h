/* Operators and kernels. A new operator takes one gs_operator with `infer` and one gs_kernel with
 * `launch`; all else is optional. Lowering uses every feature of this interface, in search order.
 * It adds the node's name to any error that a call returns. All functions are [concurrent].
 *
 * A node meets the functions in this order:
 *   at load                configure, infer, claim, describe_weight, pack_weight, attach
 *   when its shapes change infer, prepare
 *   on each run            launch
 * A gear's shapes never change, so its runs only launch. Parameters and plans are aligned for any
 * scalar type, and may be copied byte by byte.
 *
 * Fusion emits operators of the domain "gearshift", such as Linear and Attention, and keeps one
 * only if a kernel claims it. A backend may offer kernels for any of them, or for none;
 * docs/reference/fused-operators.md defines them. */
#ifndef GEARSHIFT_OPERATOR_H
#define GEARSHIFT_OPERATOR_H
#include "gearshift/backend.h"
#include "gearshift/node.h"
#include "gearshift/observer.h"
GS_EXTERN_C_BEGIN

#define GS_OPERATORS_ID "gearshift.operators/1"

enum {
  GS_OPERATOR_VIEW = 1,        /* Its output is input 0's bytes in another shape: no kernel. */
  GS_OPERATOR_SHAPE_ONLY = 2,  /* It reads its inputs' shapes, never their elements. */
  GS_OPERATOR_MOVES_ONLY = 4,  /* It copies elements of its inputs, and computes none. */
  GS_OPERATOR_NEVER_FOLDED = 8 /* Equal inputs may give different outputs. */
};

typedef struct gs_operator {
  size_t struct_size;
  const char* domain;
  const char* op;
  int64_t first_opset;
  int64_t last_opset; /* Inclusive; 0 is no limit. */
  uint64_t flags;

  /* Bit i is set if shapes depend on the elements of input i. infer and prepare may read those
   * inputs, in host memory, and no others. */
  uint64_t value_inputs;

  /* Optional. Reads the attributes once, into parameter_bytes of plain data for infer. */
  size_t parameter_bytes;
  gs_status* (*configure)(const gs_node* node, void* out_parameters);

  /* Checks the inputs, and sets each output's type and shape. It runs at load, then whenever a
   * run brings other shapes. At load, types and ranks are known, but a size may be negative and a
   * value input may have a NULL handle: copy such a size, and write GS_UNKNOWN_SIZE for one that
   * is computed from what is missing. */
  gs_status* (*infer)(const gs_node* node, const void* parameters);
} gs_operator;

typedef struct gs_launch {
  size_t struct_size;
  const gs_node* node;
  const void* parameters; /* From claim. */
  const void* plan;       /* From prepare. */
  gs_memory workspace;    /* As much as prepare asked for, with any content. */
  gs_device* device;
  gs_stream* stream; /* NULL asks a kernel of backend.cpu for the result at once, as in folding. */
  const gs_observer* observer; /* NULL unless someone is watching. */
  void* context;               /* NULL unless the kernel came with the model's source. */
  size_t part;                 /* Which share of the work to do; see GS_KERNEL_DIVISIBLE. */
  size_t part_count;
} gs_launch;

enum {
  /* Read as bytes, so it can stay in a mapped file, unread. deferred.h has another flag. */
  GS_WEIGHT_ANY_ALIGNMENT = 1
};

/* How a kernel wants a constant input. All zeros: as it is, in aligned device memory. */
typedef struct gs_weight_form {
  size_t struct_size;
  /* Names a packed form; terminated. Equal weights in one layout are stored once, whichever
   * plugin asks, so begin it with a name of your own. */
  char layout[64];
  size_t packed_bytes;
  uint64_t flags;
} gs_weight_form;

enum {
  /* With several streams, it may be launched once for each of part_count parts, which run side by
   * side and together write the outputs. It then gets no workspace. */
  GS_KERNEL_DIVISIBLE = 1
};

typedef struct gs_kernel {
  size_t struct_size;
  const char* backend; /* "cpu" for backend.cpu. */
  const char* domain;
  const char* op;

  /* Optional. Takes the node, or declines with UNSUPPORTED and a reason; the next kernel is then
   * asked. Types and ranks are known; sizes may not be, and no element may be read. It fills
   * parameter_bytes of zeroed plain data, without pointers, since tasks can be stored.
   * *out_variant may be set to a static name for what it chose, such as "avx2". */
  size_t parameter_bytes;
  gs_status* (*claim)(gs_device* device, const gs_node* node, void* out_parameters,
                      const char** out_variant);

  /* Optional, and asked at load about each constant input. If describe names a layout, pack finds
   * the weight in host memory of any alignment, where it stays until launch->stream is idle, so it
   * may queue its work. In later calls the input keeps its shape, and holds the packed bytes. */
  void (*describe_weight)(const gs_launch* launch, size_t input, gs_weight_form* out);
  gs_status* (*pack_weight)(const gs_launch* launch, size_t input, gs_memory target);

  /* Optional. Works out plan_bytes of whatever depends on shapes and value inputs: once for a
   * gear, otherwise when they change. Other tensors have no memory yet. */
  size_t plan_bytes;
  gs_status* (*prepare)(const gs_launch* launch, void* out_plan, size_t* out_workspace_bytes);

  /* Queues the work on launch->stream, copying what it needs from *launch. It should not
   * allocate. Only a cache kept in place (model.h) overlaps an input. Neither it nor prepare is
   * called if every output is empty. Work that fails after this has returned must name its node in
   * the status: the node's name, domain and op stay valid until the stream is idle. */
  gs_status* (*launch)(const gs_launch* launch);

  /* Optional. Tells the kernel of a node that it has claimed: once for a model, whatever its gears,
   * and before any run. Calls come one at a time and in the nodes' order while the model opens, or
   * while a gear compiles if only that gear gives it the node. Each constant input is in host
   * memory of any alignment, which, like the device, lasts as long as the model; the node and its
   * tensors do not. A kernel that has this is never asked to fold constants. */
  gs_status* (*attach)(const gs_launch* launch);

  uint64_t flags;
} gs_kernel;

/* Each node is tagged for one registry, and gets its operator and kernels from that one alone. */
typedef int32_t gs_registry_tag;
enum {
  GS_REGISTRY_OPP = 0,       /* The base package, which serves a node by default. */
  GS_REGISTRY_OPP_KERNEL = 1 /* A separately upgraded one; the option "opp_kernel" tags nodes. */
};

typedef struct gs_operators {
  size_t struct_size;
  const gs_operator* const* operators;
  size_t operator_count;
  const gs_kernel* const* kernels;
  size_t kernel_count;
  gs_registry_tag registry; /* Which one these belong to. */
  uint32_t reserved;
} gs_operators;

GS_EXTERN_C_END
#endif
