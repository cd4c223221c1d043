/* A fusion that meets its own operator: Add(x, SHIFT) becomes org.small.Shift(x), which
 * kernel_plugin.c defines. A late one folds Neg into the weights of the Linear before it. Macros
 * choose which, and a fault. */
#include "gearshift/draft/fusion.h"
#include "gearshift/plugin.h"

#ifndef MANIFEST
#define MANIFEST ""
#define SHIFT 0
#define LATE 0
#define FAULT ""
#endif

GS_MANIFEST(MANIFEST);

static int has_fault(const char* fault) { return strcmp(FAULT, fault) == 0; }

static gs_status* fuse_shift(void* self, gs_rewriter* graph, const gs_graph_node* root) {
  (void)self;
  if (strcmp(root->op, "Add") != 0 || graph->scalar(graph, root->inputs[1]) != SHIFT) return NULL;
  if (has_fault("status")) return gs_status_new(GS_FAILED, "it gave up");
  gs_value x = root->inputs[has_fault("shape") ? 1 : 0];
  if (has_fault("cycle")) x = root->outputs[0];
  if (has_fault("stray")) x = 4711;
  const char* op = has_fault("unknown") ? "Nothing" : "Shift";
  const gs_graph_node shift = {sizeof shift, "org.small", op, 1, &x, 1};
  graph->replace(graph, &shift);
  return NULL;
}

static gs_status* fuse_sign(void* self, gs_rewriter* graph, const gs_graph_node* root) {
  (void)self;
  if (strcmp(root->op, "Neg") != 0 || graph->readers(graph, root->inputs[0]) != 1) return NULL;
  const gs_graph_node* linear = graph->producer(graph, root->inputs[0], "gearshift", "Linear");
  if (linear == NULL || graph->tensor(graph, linear->inputs[1]).type != GS_FLOAT32 ||
      graph->elements(graph, linear->inputs[1]) == NULL)
    return NULL;
  float minus_one = -1;
  const gs_tensor sign = {.type = GS_FLOAT32, .memory = {&minus_one, 0}};
  const gs_value factors[] = {linear->inputs[1], graph->add_constant(graph, &sign)};
  const gs_graph_node product = {sizeof product, "", "Mul", 14, factors, 2};
  const gs_value inputs[] = {linear->inputs[0], graph->emit(graph, &product)};
  gs_graph_node negated = *linear;
  negated.inputs = inputs;
  negated.input_count = 2;
  graph->replace(graph, &negated);
  return NULL;
}

const gs_plugin* gs_plugin_entry(uint32_t host_abi) {
  static gs_fusion fusion = {sizeof fusion, LATE ? GS_FUSION_LATE : 0};
  static const gs_offer offer = {"fusion.small", GS_FUSION_ID, &fusion};
  static const gs_plugin plugin = {sizeof plugin, &offer, 1};
  if (!has_fault("empty")) fusion.rewrite = LATE ? fuse_sign : fuse_shift;
  return host_abi == GS_ABI_VERSION ? &plugin : NULL;
}
