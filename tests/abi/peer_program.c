/* An embedding program, as somebody else would write it, with only what the first release had:
 *
 *   peer_program PLUGIN_FOLDER PIPELINE MODEL
 *
 * The model maps 3 floats to 3 floats. Each call prints a line; a failure exits with 1. */
#include <stdio.h>

#include "gearshift/embed.h"
#include "gearshift/feature.h"
#include "gearshift/hybrid.h"
#include "gearshift/planner.h"
#include "gearshift/profile.h"
#include "peer.h"

static const gs_host* host;
static const gs_options no_options = {NULL, 0};
static float x[3] = {1, 2, 3};
static const gs_tensor input = {GS_FLOAT32, 0, {1, {3}}, {x, 0}};

/* NOLINTBEGIN(misc-unused-parameters): the ABI decides what a function is given. */

static void check(gs_status* status) {
  if (status == NULL) return;
  fprintf(stderr, "%s\n", status->message);
  _exit(1);
}

static gs_feature acquire(const char* name, const char* interface_id) {
  gs_feature feature;
  check(host->acquire(host, name, "1", interface_id, &feature));
  return feature;
}

static void print_text(void* context, const char* text, size_t bytes) {
  fwrite(text, 1, bytes, stdout);
}

static void print_floats(const char* what, const float* y) {
  printf("%s %g %g %g\n", what, y[0], y[1], y[2]);
}

static void routed(const gs_observer* observer, const gs_routing* routing) {}
static gs_status* add_site(const gs_tracer* tracer, const gs_site_info* info, gs_site** out) {
  *out = NULL;
  return NULL;
}
static void kernel_ran(const gs_tracer* tracer, gs_site* site, const gs_node* node, size_t bytes,
                       gs_span span) {
  printf("traced %s\n", node->op);
}
static void model_ran(const gs_tracer* tracer, const char* entry, const gs_tensor* inputs,
                      size_t count, gs_span span) {}
static void experts_ran(const gs_tracer* tracer, size_t node, const int64_t* ns, size_t count,
                        gs_span span) {}

static void done(void* context, gs_status* status, gs_route route, const gs_tensor* outputs,
                 size_t count) {
  check(status);
  print_floats("async", gs_memory_address(outputs[0].memory));
}

/* NOLINTEND(misc-unused-parameters) */

static void run_through_lowering(const char* path) {
  const gs_feature feature = acquire("lowering.compiler", GS_LOWERING_ID);
  const gs_lowering* lowering = feature.table;
  const gs_tracer* tracer = PEER(gs_tracer, .add_site = add_site, .kernel_ran = kernel_ran,
                                 .model_ran = model_ran, .experts_ran = experts_ran);
  const gs_observer* observer = PEER(gs_observer, .routed = routed, .tracer = tracer);
  gs_model* model = NULL;
  gs_program* program = NULL;
  gs_executor* executor = NULL;
  check(lowering->open_model(
      feature.self, PEER(gs_model_source, .path = path, .observer = observer), no_options, &model));
  check(lowering->compile(model, PEER(gs_compile_request, .name = "peer"), &program));
  check(lowering->load(program, &executor));

  float y[3] = {0};
  gs_output_buffer buffer = {.data = y, .bytes = sizeof y};
  const gs_run_memory* memory = PEER(gs_run_memory, .outputs = &buffer, .output_count = 1,
                                     .allocators = PEER(gs_allocators, 0));
  check(lowering->run_in(executor, 0, &input, 1, (gs_output_allocator){NULL, NULL}, memory));
  print_floats("run", y);
  gs_executor_statistics* statistics = PEER(gs_executor_statistics, 0);
  lowering->statistics(executor, statistics);
  printf("runs %d\n", (int)statistics->runs);
  lowering->unload(executor);
  lowering->destroy_program(program);
  lowering->close_model(model);
}

static void run_through_hybrid(const char* path) {
  const gs_feature feature = acquire("hybrid.manager", GS_HYBRID_ID);
  const gs_hybrid* hybrid = feature.table;
  gs_manager* manager = NULL;
  check(hybrid->create(feature.self, no_options, &manager));
  check(hybrid->add_graph(manager, 0, PEER(gs_model_source, .path = path), no_options));
  check(hybrid->build_graph(manager, 0, NULL, 0));
  check(hybrid->run_graph_async(
      manager, 0, PEER(gs_async_run, .inputs = &input, .input_count = 1, .done = done)));
  hybrid->destroy(manager);
}

static void plan_and_score(void) {
  static const double values[] = {4, 3, 2, 1};
  const gs_feature feature = acquire("hotspot.planner", GS_PLANNER_ID);
  const gs_planner* planner = feature.table;
  const gs_expert_loads* loads =
      PEER(gs_expert_loads, .load_count = 1, .layer_count = 1, .expert_count = 4, .values = values);
  int32_t experts[4];
  gs_plan_outcome* outcome = PEER(gs_plan_outcome, 0);
  check(planner->plan(feature.self,
                      PEER(gs_plan_request, .loads = loads, .rank_count = 2, .slots_per_rank = 2),
                      experts, outcome));
  const gs_placement* placement = PEER(gs_placement, .layer_count = 1, .rank_count = 2,
                                       .slots_per_rank = 2, .experts = experts);
  gs_placement_score* score = PEER(gs_placement_score, 0);
  check(planner->score(feature.self, loads, placement, score, NULL));
  printf("imbalance %g %g %g\n", outcome->imbalance_before, outcome->imbalance, score->imbalance);
}

static void negotiate(void) {
  const gs_feature feature = acquire("feature.negotiator", GS_NEGOTIATOR_ID);
  const gs_negotiator* negotiator = feature.table;
  gs_feature_decision* decision = PEER(gs_feature_decision, 0);
  check(negotiator->is_support_feature(feature.self, "cpu", GS_FEATURE_ATTRIBUTES, decision));
  printf("attributes %d\n", (int)decision->supported);
}

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  const char* folder = argv[1];
  check(gs_host_create(PEER(gs_host_options, .plugin_folders = &folder, .plugin_folder_count = 1),
                       &host));
  check(gs_host_run_pipeline(host, PEER(gs_pipeline_request, .path = argv[2]),
                             (gs_text_sink){NULL, print_text}));
  putchar('\n');
  run_through_lowering(argv[3]);
  run_through_hybrid(argv[3]);
  plan_and_score();
  negotiate();
  gs_host_destroy(host);
  return 0;
}
