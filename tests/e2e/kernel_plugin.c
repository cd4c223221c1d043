/* A plugin with one operator on float32, which adds SHIFT to each element. Macros name it, and
 * choose its fault. See kernel_plugins.py. */
#include <pthread.h>
#include <time.h>

#include "gearshift/cpu.h"
#include "gearshift/operator.h"
#include "gearshift/plugin.h"

#ifndef MANIFEST
#define MANIFEST ""
#define FEATURE ""
#define OP_DOMAIN ""
#define OP ""
#define SHIFT 0
#define DEFINES 1
#define TYPE GS_FLOAT32
#define FAULT ""
#endif

GS_MANIFEST(MANIFEST);

static int has_fault(const char* fault) { return strcmp(FAULT, fault) == 0; }

static int* volatile nowhere;

static void crash_if(const char* fault) {
  if (has_fault(fault)) *nowhere = 1; /* NOLINT(clang-analyzer-core.NullDereference) */
}

static const void* attribute(const gs_node* node, const char* name, gs_attribute_kind kind) {
  for (size_t i = 0; i < node->attribute_count; ++i) {
    const gs_attribute* each = &node->attributes[i];
    if (each->kind == kind && strcmp(each->name, name) == 0) return each->values;
  }
  return NULL;
}

static gs_status* infer(const gs_node* node, const void* parameters) {
  (void)parameters;
  crash_if("infer");
  if (node->input_count == 0) return gs_status_new(GS_INVALID_ARGUMENT, "it needs an input");
  const int64_t* reach = attribute(node, "reach", GS_ATTRIBUTE_INT);
  if (has_fault("required") && reach == NULL) return gs_status_new(GS_INVALID_ARGUMENT, "no");
  if (has_fault("required") && attribute(node, "gains", GS_ATTRIBUTE_FLOATS) == NULL) {
    return gs_status_new(GS_INVALID_ARGUMENT, "no again");
  }
  if (has_fault("secret") && (reach == NULL || *reach != 4711)) {
    return gs_status_new(GS_INVALID_ARGUMENT, "no");
  }
  node->outputs[0]->type = node->inputs[0]->type;
  node->outputs[0]->shape = node->inputs[0]->shape;
  return NULL;
}

static gs_status* claim(gs_device* device, const gs_node* node, void* out, const char** variant) {
  (void)device, (void)out, (void)variant;
  return node->inputs[0]->type == TYPE ? NULL : gs_status_new(GS_UNSUPPORTED, "another type");
}

static void describe(const gs_launch* given, size_t input, gs_weight_form* out) {
  (void)given, (void)input;
  memcpy(out->layout, "small", sizeof "small");
  out->packed_bytes = 64;
}

static gs_status* pack(const gs_launch* given, size_t input, gs_memory target) {
  (void)given, (void)input, (void)target;
  crash_if("pack");
  return NULL;
}

static gs_status* prepare(const gs_launch* given, void* out_plan, size_t* out_workspace_bytes) {
  (void)given, (void)out_plan;
  crash_if("prepare");
  *out_workspace_bytes = 8;
  return NULL;
}

static pthread_t caller;

static void crash_on_another_thread(void* context, size_t item, size_t thread) {
  (void)context, (void)item, (void)thread;
  const struct timespec moment = {0, 1000000};
  if (pthread_equal(pthread_self(), caller)) {
    nanosleep(&moment, NULL);
  } else {
    crash_if("pool");
  }
}

static size_t recurse(size_t depth) { /* NOLINT(misc-no-recursion) */
  volatile size_t frame[64] = {depth};
  return depth == SIZE_MAX ? 0 : recurse(depth + 1) + frame[0];
}

static gs_status* launch(const gs_launch* given) {
  const gs_node* node = given->node;
  crash_if("launch");
  if (has_fault("abort")) abort();
  if (has_fault("overflow")) recurse(0);
  if (has_fault("pool")) {
    gs_cpu_device* cpu = (gs_cpu_device*)given->device;
    caller = pthread_self();
    cpu->parallel_for(cpu, 10000, crash_on_another_thread, NULL);
  }
  size_t count = 1;
  for (size_t axis = 0; axis < node->inputs[0]->shape.rank; ++axis) {
    count *= (size_t)node->inputs[0]->shape.sizes[axis];
  }
  const float* x = gs_memory_address(node->inputs[0]->memory);
  float* y = gs_memory_address(node->outputs[0]->memory);
  for (size_t i = 0; i < count; ++i) y[i] = x[i] + SHIFT;

  const int64_t* reach = attribute(node, "reach", GS_ATTRIBUTE_INT);
  const char* mode = attribute(node, "mode", GS_ATTRIBUTE_STRING);
  if (has_fault("required") || has_fault("secret") || has_fault("beyond")) y[count] = 0;
  if (has_fault("optional") && reach != NULL && *reach > 2) y[-1] = 0;
  if (has_fault("mode") && mode != NULL) {
    if (strcmp(mode, "thorough") != 0) return gs_status_new(GS_UNSUPPORTED, "no such mode");
    ((char*)gs_memory_address(given->workspace))[8] = 0;
  }
  return NULL;
}

const gs_plugin* gs_plugin_entry(uint32_t host_abi) {
  static const gs_operator op = {sizeof op, OP_DOMAIN, OP, .infer = infer};
  static gs_kernel kernel = {sizeof kernel,      "cpu",           OP_DOMAIN, OP, .claim = claim,
                             .prepare = prepare, .launch = launch};
  static const gs_operator* const ops[] = {&op};
  static const gs_kernel* const kernels[] = {&kernel};
  static const gs_operators operators = {sizeof operators, ops, DEFINES, kernels, 1};
  static const gs_offer offer = {FEATURE, GS_OPERATORS_ID, &operators};
  static const gs_plugin plugin = {sizeof plugin, &offer, 1};
  if (has_fault("pack")) {
    kernel.describe_weight = describe;
    kernel.pack_weight = pack;
  }
  return host_abi == GS_ABI_VERSION ? &plugin : NULL;
}
