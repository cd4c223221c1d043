/* A plugin of each kind, as somebody else would write it. It is compiled against every release's
 * headers, so it uses only what the first one had. */
#include "gearshift/expert_load.h"
#include "gearshift/feature.h"
#include "gearshift/operator.h"
#include "gearshift/placement_policy.h"
#include "gearshift/plugin.h"
#include "gearshift/step.h"
#include "peer.h"

#define JSON(...) #__VA_ARGS__

/* clang-format off */
GS_MANIFEST(JSON({
  "name": "peer", "version": "1.0.0", "abi": 1,
  "features": [
    {"name": "peer.twice", "version": "1.0", "interface": "gearshift.step/1",
     "options": [{"name": "n", "type": "integer", "positional": true, "required": true}],
     "results": [{"name": "twice", "help": "Two times n"}]},
    {"name": "operators.peer", "version": "1.0", "interface": "gearshift.operators/1"},
    {"name": "backend.peer", "version": "1.0", "interface": "gearshift.backend/1"},
    {"name": "load_reader.peer", "version": "1.0", "interface": "gearshift.load_reader/1"},
    {"name": "placement_policy.peer", "version": "1.0",
     "interface": "gearshift.placement_policy/1"},
    {"name": "optional_feature.peer", "version": "1.0",
     "interface": "gearshift.optional_feature/1"}]}));
/* clang-format on */

/* NOLINTBEGIN(misc-unused-parameters): the ABI decides what a function is given. */

static gs_status* run_twice(void* self, const gs_step_call* call) {
  call->set_integer(call, "twice", 2 * call->integer(call, "n", 0));
  return NULL;
}

/* org.peer's Shift adds 1 on the CPU and 2 on the peer's backend, which shows where it ran. */

static gs_status* infer_shift(const gs_node* node, const void* parameters) {
  node->outputs[0]->type = GS_FLOAT32;
  node->outputs[0]->shape = node->inputs[0]->shape;
  return NULL;
}

static gs_status* shift(const gs_node* node, float by) {
  const float* x = gs_memory_address(node->inputs[0]->memory);
  float* y = gs_memory_address(node->outputs[0]->memory);
  for (int64_t i = 0; i < node->inputs[0]->shape.sizes[0]; ++i) y[i] = x[i] + by;
  return NULL;
}
static gs_status* shift_on_cpu(const gs_launch* launch) { return shift(launch->node, 1); }
static gs_status* shift_on_peer(const gs_launch* launch) { return shift(launch->node, 2); }

static const gs_operators* make_operators(void) {
  static const gs_operator* operators[1];
  static const gs_kernel* kernels[2];
  operators[0] = PEER(gs_operator, .domain = "org.peer", .op = "Shift", .infer = infer_shift);
  for (size_t i = 0; i < 2; ++i) {
    kernels[i] = PEER(gs_kernel, .backend = i == 0 ? "cpu" : "peer", .domain = "org.peer",
                      .op = "Shift", .launch = i == 0 ? shift_on_cpu : shift_on_peer);
  }
  return PEER(gs_operators, .operators = operators, .operator_count = 1, .kernels = kernels,
              .kernel_count = 2);
}

/* The backend does all work at once, so its device, streams and events need no state. */

static gs_status* open_device(void* self, gs_options options, gs_device** out) {
  for (size_t i = 0; i < options.count; ++i) {
    if (strcmp(options.items[i].name, "peer.refuse_with") != 0) continue;
    return gs_status_new(GS_INVALID_ARGUMENT, options.items[i].value);
  }
  *out = self;
  return NULL;
}
static void close_device(gs_device* device) {}
static gs_status* allocate(gs_device* device, size_t bytes, void** out) {
  const int failed = posix_memalign(out, GS_BLOCK_ALIGNMENT, bytes);
  return failed ? gs_status_new(GS_OUT_OF_MEMORY, "out of memory") : NULL;
}
static void release(gs_device* device, void* handle, size_t bytes) { free(handle); }
static gs_status* create_stream(gs_device* device, gs_stream** out) {
  *out = (gs_stream*)device;
  return NULL;
}
static void destroy_stream(gs_stream* stream) {}
static gs_status* synchronize(gs_stream* stream) { return NULL; }
static gs_status* upload(gs_stream* stream, const void* source, size_t bytes, gs_memory target) {
  memcpy(gs_memory_address(target), source, bytes);
  return NULL;
}
static gs_status* download(gs_stream* stream, gs_memory source, size_t bytes, void* target) {
  memcpy(target, gs_memory_address(source), bytes);
  return NULL;
}
static size_t max_streams(gs_device* device) { return 1; }
static gs_status* enqueue(gs_stream* stream, gs_status* (*function)(void*), void* context) {
  return function(context);
}
static gs_status* create_event(gs_device* device, gs_event** out) {
  *out = (gs_event*)device;
  return NULL;
}
static void destroy_event(gs_event* event) {}
static gs_status* pass_event(gs_stream* stream, gs_event* event) { return NULL; }
static gs_status* synchronize_event(gs_event* event) { return NULL; }

static gs_status* query_features(void* self, const gs_feature_record** out_records,
                                 size_t* out_count, size_t* out_record_bytes) {
  static const gs_feature_record record = {"PEER", "1", "3", "all", "all", "Install the peer."};
  *out_records = &record;
  *out_count = 1;
  *out_record_bytes = sizeof record;
  return NULL;
}

static const gs_backend* make_backend(void) {
  return PEER(gs_backend, .open = open_device, .close = close_device, .allocate = allocate,
              .release = release, .create_stream = create_stream, .destroy_stream = destroy_stream,
              .synchronize = synchronize, .upload = upload, .download = download,
              .max_streams = max_streams, .enqueue = enqueue, .create_event = create_event,
              .destroy_event = destroy_event, .record_event = pass_event, .wait_event = pass_event,
              .synchronize_event = synchronize_event, .query_features = query_features);
}

/* A file of the word "peer" and four digits: the load of one layer, on two ranks. */

static int32_t recognize(void* self, const gs_load_source* source) {
  const int is_ours = source->head_bytes == 8 && memcmp(source->head, "peer", 4) == 0;
  return is_ours ? GS_RECOGNIZED : GS_NOT_RECOGNIZED;
}

static gs_status* read_load(void* self, const gs_load_source* source, const gs_load_sink* sink) {
  static const int32_t experts[] = {0, 1, 2, 3};
  double load[4];
  for (size_t i = 0; i < 4; ++i) load[i] = ((const char*)source->head)[4 + i] - '0';
  gs_status* status = sink->begin_load(sink, PEER(gs_load_shape, .columns = GS_COLUMNS_EXPERTS,
                                                  .layer_count = 1, .column_count = 4));
  if (status == NULL) status = sink->add_window(sink, load);
  if (status != NULL) return status;
  return sink->set_placement(sink, NULL,
                             PEER(gs_placement, .layer_count = 1, .rank_count = 2,
                                  .slots_per_rank = 2, .experts = experts));
}

/* Deals the experts to the ranks in turn. */
static gs_status* deal(void* self, const gs_layer_problem* problem, int32_t* out_experts) {
  for (size_t expert = 0; expert < problem->expert_count; ++expert) {
    const size_t rank = expert % problem->rank_count;
    out_experts[rank * problem->slots_per_rank + expert / problem->rank_count] = (int32_t)expert;
  }
  return NULL;
}

/* NOLINTEND(misc-unused-parameters) */

const gs_plugin* gs_plugin_entry(uint32_t host_abi) {
  const gs_offer made[] = {
      {"peer.twice", GS_STEP_ID, PEER(gs_step, .run = run_twice)},
      {"operators.peer", GS_OPERATORS_ID, make_operators()},
      {"backend.peer", GS_BACKEND_ID, make_backend()},
      {"load_reader.peer", GS_LOAD_READER_ID,
       PEER(gs_load_reader, .description = "a peer's", .recognize = recognize, .read = read_load)},
      {"placement_policy.peer", GS_PLACEMENT_POLICY_ID, PEER(gs_placement_policy, .plan = deal)},
      {"optional_feature.peer", GS_OPTIONAL_FEATURE_ID,
       PEER(gs_optional_feature, .name = "PEER", .version = 3)}};
  static gs_offer offers[sizeof made / sizeof *made];
  memcpy(offers, made, sizeof made);
  if (host_abi != GS_ABI_VERSION) return NULL;
  return PEER(gs_plugin, .offers = offers, .offer_count = sizeof made / sizeof *made);
}
