/* options_program OWNER FILE [NAME=VALUE]...: gives the options to a feature through the C ABI.
 * For "graph", FILE is a model, and it prints what the graph has. Exit status 2 is a refusal. */
#include <stdio.h>
#include <string.h>

#include "gearshift/embed.h"
#include "gearshift/expert_parallel.h"
#include "gearshift/hybrid.h"
#include "gearshift/profile.h"

static gs_status* to_manager(const gs_host* host, gs_options own, const char* model,
                             gs_options of_graph) {
  gs_feature feature;
  gs_manager* manager = NULL;
  gs_status* status = host->acquire(host, "hybrid.manager", "1", GS_HYBRID_ID, &feature);
  if (status != NULL) return status;
  const gs_hybrid* hybrid = feature.table;
  const gs_model_source source = {.struct_size = sizeof(source), .path = model};
  status = hybrid->create(feature.self, own, &manager);
  if (status == NULL) status = hybrid->add_graph(manager, 0, &source, of_graph);
  const gs_graph_info* info = NULL;
  if (status == NULL) status = hybrid->graph_info(manager, 0, &info);
  if (status == NULL) printf("gears %zu, dynamic %d\n", info->gear_count, (int)info->has_dynamic);
  hybrid->destroy(manager);
  return status;
}

static gs_status* to_profiler(const gs_host* host, const char* path, gs_options options) {
  gs_feature feature;
  gs_profile* profile = NULL;
  gs_status* status = host->acquire(host, "profile.profiler", "1", GS_PROFILER_ID, &feature);
  if (status != NULL) return status;
  const gs_profiler* profiler = feature.table;
  status = profiler->create(feature.self, path, options, NULL, &profile);
  if (status == NULL) profiler->destroy(profile);
  return status;
}

static gs_status* to_ranks(const gs_host* host, gs_options options) {
  gs_feature feature;
  gs_expert_group* group = NULL;
  gs_status* status =
      host->acquire(host, "distributed.expert_parallel", "1", GS_EXPERT_PARALLEL_ID, &feature);
  if (status != NULL) return status;
  const gs_expert_parallel* ranks = feature.table;
  status = ranks->create(feature.self, options, &group);
  ranks->destroy(group);
  return status;
}

static gs_status* give(const gs_host* host, const char* owner, const char* file, gs_options given) {
  const gs_options none = {0};
  if (strcmp(owner, "graph") == 0) return to_manager(host, none, file, given);
  if (strcmp(owner, "manager") == 0) return to_manager(host, given, file, none);
  return strcmp(owner, "ranks") == 0 ? to_ranks(host, given) : to_profiler(host, file, given);
}

int main(int argc, char** argv) {
  enum { kMostOptions = 8 };
  gs_option items[kMostOptions];
  gs_options options = {items, 0};
  for (int i = 3; i < argc && options.count < kMostOptions; ++i) {
    char* value = argv[i];
    const char* name = strsep(&value, "=");
    items[options.count++] = (gs_option){name, value};
  }
  const gs_host* host = NULL;
  gs_status* status = gs_host_create(NULL, &host);
  if (status == NULL) status = give(host, argv[1], argv[2], options);
  int exit_status = 0;
  if (status != NULL) {
    fprintf(stderr, "%s\n", status->message);
    exit_status = status->code == GS_INVALID_ARGUMENT ? 2 : 1;
  }
  gs_status_free(status);
  gs_host_destroy(host);
  return exit_status;
}
