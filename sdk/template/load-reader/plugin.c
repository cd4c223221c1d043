/* A load reader in plain C, for a made-up format: the line "load-log LAYERS EXPERTS", and then
 * LAYERS * EXPERTS counts for each time window. Every hotspot step can then read such a file. */
#include <stdio.h>

#include "gearshift/expert_load.h"
#include "gearshift/plugin.h"

#define MAGIC "load-log "

static int32_t recognize_log(void* self, const gs_load_source* source) {
  (void)self;
  const int is_log =
      source->head_bytes >= strlen(MAGIC) && memcmp(source->head, MAGIC, strlen(MAGIC)) == 0;
  return is_log ? GS_RECOGNIZED : GS_NOT_RECOGNIZED;
}

/* The sink checks the values, and the file's name is put before any message that lacks it. */
/* NOLINTBEGIN(bugprone-unchecked-string-to-number-conversion): the sink checks each number. */
static gs_status* read_windows(FILE* file, size_t cells, const gs_load_sink* sink) {
  double* window = malloc(cells * sizeof(double));
  if (window == NULL) return gs_status_new(GS_OUT_OF_MEMORY, "out of memory");
  gs_status* status = NULL;
  size_t filled = 0;
  while (status == NULL && fscanf(file, "%lf", &window[filled]) == 1) {
    filled = (filled + 1) % cells;
    if (filled == 0) status = sink->add_window(sink, window);
  }
  free(window);
  if (status != NULL || (filled == 0 && feof(file))) return status;
  char message[64];
  snprintf(message, sizeof message, "byte %ld: expected a count", ftell(file));
  return gs_status_new(GS_INVALID_ARGUMENT, message);
}

static gs_status* read_log(void* self, const gs_load_source* source, const gs_load_sink* sink) {
  (void)self;
  FILE* file = fopen(source->path, "r");
  if (file == NULL) return gs_status_new(GS_IO_ERROR, "cannot open the file");
  gs_load_shape shape = {.struct_size = sizeof shape, .columns = GS_COLUMNS_EXPERTS};
  gs_status* status = fscanf(file, MAGIC "%9zu %9zu", &shape.layer_count, &shape.column_count) == 2
                          ? sink->begin_load(sink, &shape) /* It refuses an absurd size. */
                          : gs_status_new(GS_INVALID_ARGUMENT, "line 1: expected LAYERS EXPERTS");
  if (status == NULL) status = read_windows(file, shape.layer_count * shape.column_count, sink);
  fclose(file);
  return status;
}
/* NOLINTEND(bugprone-unchecked-string-to-number-conversion) */

const gs_plugin* gs_plugin_entry(uint32_t host_abi) {
  static const gs_load_reader reader = {sizeof(gs_load_reader), "a log that opens with load-log",
                                        recognize_log, read_log};
  static const gs_offer offers[] = {{"load_reader.load_log", GS_LOAD_READER_ID, &reader}};
  static const gs_plugin plugin = {sizeof(gs_plugin), offers, 1, NULL, NULL};
  return host_abi == GS_ABI_VERSION ? &plugin : NULL;
}
