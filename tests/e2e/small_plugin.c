/* One source for the many small plugins of small_plugins.py. Macros choose what each offers, and
 * what is wrong with it. */
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "gearshift/expert_load.h"
#include "gearshift/operator.h"
#include "gearshift/placement_policy.h"
#include "gearshift/plugin.h"
#include "gearshift/step.h"

#ifndef MANIFEST
#define MANIFEST ""
#define FEATURE ""
#define INTERFACE GS_STEP_ID
#define VERSION ""
#define FAULT ""
#endif

GS_MANIFEST(MANIFEST);

static int has_fault(const char* fault) { return strcmp(FAULT, fault) == 0; }

static void hang(void) {
  for (;;) pause();
}

__attribute__((constructor)) static void on_load(void) {
  if (has_fault("crash on load")) raise(SIGSEGV);
  if (has_fault("hang on load")) hang();
}

static gs_status* create(const gs_host* host, void** out_self) {
  if (has_fault("abort in create")) abort();
  *out_self = (void*)host;
  return NULL;
}

static gs_status* run(void* self, const gs_step_call* call) {
  (void)self;
  if (has_fault("deaf while writing")) {
    FILE* draft = fopen("result.1.tmp", "w");
    if (draft != NULL) hang();
  }
  call->set_text(call, has_fault("undeclared result") ? "other" : "version", VERSION);
  return NULL;
}

static gs_status* plan(void* self, const gs_layer_problem* problem, int32_t* out_experts) {
  (void)self;
  memset(out_experts, 0, problem->rank_count * problem->slots_per_rank * sizeof(int32_t));
  return NULL;
}

static int32_t recognize(void* self, const gs_load_source* source) {
  (void)self, (void)source;
  return has_fault("claims all") ? GS_RECOGNIZED : GS_NOT_RECOGNIZED;
}

static gs_status* read_nothing(void* self, const gs_load_source* source, const gs_load_sink* sink) {
  (void)self, (void)source, (void)sink;
  return NULL;
}

static gs_status* infer(const gs_node* node, const void* parameters) {
  (void)parameters;
  if (node->input_count == 0 && has_fault("trusts the node")) raise(SIGSEGV);
  if (node->input_count == 0) return gs_status_new(GS_INVALID_ARGUMENT, "it needs an input");
  node->outputs[0]->type = GS_UINT8;
  node->outputs[0]->shape = (gs_shape){1, {4}};
  return NULL;
}

static gs_status* launch(const gs_launch* given) {
  const size_t bytes = 4 + has_fault("writes too much") - has_fault("writes too little");
  memset(gs_memory_address(given->node->outputs[0]->memory), 7, bytes);
  return NULL;
}

static const void* table_for(const char* interface_id) {
  static const gs_step step = {sizeof step, run};
  static const gs_placement_policy policy = {sizeof policy, plan};
  static const gs_load_reader reader = {sizeof reader, "nothing", recognize, read_nothing};
  static const gs_backend empty_backend = {sizeof empty_backend};
  static const gs_operator op = {sizeof op, "org.small", "Sevens", .infer = infer};
  static const gs_kernel kernel = {sizeof kernel, "cpu", "org.small", "Sevens", .launch = launch};
  static const gs_operator* const ops[] = {&op};
  static const gs_kernel* const kernels[] = {&kernel};
  static const gs_operators operators = {sizeof operators, ops, 1, kernels, 1};
  if (strcmp(interface_id, GS_PLACEMENT_POLICY_ID) == 0) return &policy;
  if (strcmp(interface_id, GS_LOAD_READER_ID) == 0) return &reader;
  if (strcmp(interface_id, GS_BACKEND_ID) == 0) return &empty_backend;
  if (strcmp(interface_id, GS_OPERATORS_ID) == 0) return &operators;
  return &step;
}

const gs_plugin* gs_plugin_entry(uint32_t host_abi) {
  static gs_offer offer = {FEATURE, INTERFACE};
  static const gs_plugin plugin = {sizeof plugin, &offer, 1, create};
  offer.table = table_for(INTERFACE);
  return host_abi == GS_ABI_VERSION && !has_fault("declines the ABI") ? &plugin : NULL;
}
