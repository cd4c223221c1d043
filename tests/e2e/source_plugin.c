/* A model source for paths that end in ".small". Such a file is the skeleton, and its one location,
 * "data", is the file of the same name with ".data" added. Macros name it, and choose its fault. */
#include <stdio.h>

#include "gearshift/draft/model_source.h"
#include "gearshift/plugin.h"

#ifndef MANIFEST
#define MANIFEST ""
#define FEATURE ""
#define FAULT ""
#endif

GS_MANIFEST(MANIFEST);

static int has_fault(const char* fault) { return strcmp(FAULT, fault) == 0; }

static int32_t recognize(void* self, const char* path) {
  (void)self;
  const char* suffix = strrchr(path, '.');
  return has_fault("greedy") || (suffix != NULL && strcmp(suffix, ".small") == 0);
}

static gs_status* read_model(void* self, const char* path, gs_options options,
                             gs_skeleton_sink* sink) {
  (void)self;
  for (size_t i = 0; i < options.count; ++i) {
    if (strcmp(options.items[i].name, "small.complaint") != 0) continue;
    return gs_status_new(GS_INVALID_ARGUMENT, options.items[i].value);
  }
  if (has_fault("silent")) return NULL;
  FILE* file = has_fault("greedy") ? NULL : fopen(path, "rb");
  if (file == NULL) return gs_status_new(GS_NOT_FOUND, "it will not open");
  char text[4096];
  const size_t bytes = fread(text, 1, sizeof text, file);
  fclose(file);
  gs_status* status = sink->set_model(sink, text, bytes);
  if (status != NULL || has_fault("no file")) return status;
  snprintf(text, sizeof text, "%s.data", path);
  return sink->add_file(sink, "data", text);
}

const gs_plugin* gs_plugin_entry(uint32_t host_abi) {
  static const gs_model_reader reader = {sizeof reader, recognize, read_model};
  static const gs_offer offer = {FEATURE, GS_MODEL_SOURCE_ID, &reader};
  static const gs_plugin plugin = {sizeof plugin, &offer, 1};
  return host_abi == GS_ABI_VERSION ? &plugin : NULL;
}
