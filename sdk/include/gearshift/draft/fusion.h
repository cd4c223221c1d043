/* A fusion, named fusion.NAME, replaces a pattern of nodes by a faster one. Lowering uses every
 * feature of this interface, in search order. This is a draft: any release may change it.
 *
 * A fusion reads its pattern backwards from the last node, the root, and replaces only that. The
 * other nodes die unless something else reads them. A replacement is kept if it has the root's type
 * and shape, if a kernel claims each new node, and if no arithmetic moves from a second backend to
 * the CPU. So the plugin may bring an operator and a kernel of its own (operator.h). */
#ifndef GEARSHIFT_DRAFT_FUSION_H
#define GEARSHIFT_DRAFT_FUSION_H
#include "gearshift/node.h"
GS_EXTERN_C_BEGIN

#define GS_FUSION_ID "gearshift.draft.fusion/1"

/* A tensor of the graph. Equal numbers are the same tensor. */
typedef size_t gs_value;
#define GS_NO_VALUE SIZE_MAX /* An omitted input or output. */

typedef struct gs_graph_node {
  size_t struct_size;
  const char* domain; /* "" for standard ONNX. */
  const char* op;
  int64_t opset;
  const gs_value* inputs;
  size_t input_count;
  const gs_value* outputs; /* Ignored in a new node, which has one. */
  size_t output_count;
  const gs_attribute* attributes;
  size_t attribute_count;
} gs_graph_node;

/* It, and all that it returns, lasts for one call of rewrite. It copies what it is given. Every
 * query takes GS_NO_VALUE, and then finds nothing. Misuse fails the model's load. [serial] */
typedef struct gs_rewriter gs_rewriter;
struct gs_rewriter {
  size_t struct_size;

  /* The node that computes the value, if it is this operator; otherwise NULL. */
  const gs_graph_node* (*producer)(gs_rewriter* graph, gs_value value, const char* domain,
                                   const char* op);
  /* How many inputs of nodes, and outputs of the graph, the value is. */
  size_t (*readers)(gs_rewriter* graph, gs_value value);
  /* Its type, shape and flags. A negative size is open, and two equal ones are provably equal. */
  gs_tensor (*tensor)(gs_rewriter* graph, gs_value value);
  /* Of a constant, at any alignment; otherwise NULL. It brings the constant into memory. */
  const void* (*elements)(gs_rewriter* graph, gs_value value);
  /* The one element of a constant of float32, float16 or bfloat16; otherwise NaN. */
  float (*scalar)(gs_rewriter* graph, gs_value value);

  gs_value (*add_constant)(gs_rewriter* graph, const gs_tensor* on_host);
  /* Puts a node before the root and returns its output, which is computed at once if the inputs are
   * constants. If no kernel claims it, this gives GS_NO_VALUE and the replacement is dropped. */
  gs_value (*emit)(gs_rewriter* graph, const gs_graph_node* node);
  /* Proposes the node that takes over the root's output. */
  void (*replace)(gs_rewriter* graph, const gs_graph_node* node);
};

enum {
  /* It runs after Gearshift's own patterns, and so can extend a Linear. The others run before. */
  GS_FUSION_LATE = 1
};

typedef struct gs_fusion {
  size_t struct_size;
  uint64_t flags;

  /* Called for each node of one output, in order; with no match it does nothing. A graph comes by
   * several times, as its types and sizes are settled, so it may hold fused nodes already. The
   * outcome may depend only on the graph, since the compile cache keeps it. [concurrent] */
  gs_status* (*rewrite)(void* self, gs_rewriter* graph, const gs_graph_node* root);
} gs_fusion;

GS_EXTERN_C_END
#endif
