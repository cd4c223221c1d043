/* A program that holds a model's bytes, its input and its output in memory of its own. The model
 * takes one row of float32 values, and gives float32 values:
 *
 *   own_memory MODEL.onnx 0.5 -1 2 3 */
#include <stdio.h>

#include "gearshift/embed.h"
#include "gearshift/hybrid.h"

enum { MAX_VALUES = 1000, MAX_MODEL_BYTES = 1 << 24 };

static gs_status* run(const gs_hybrid* hybrid, gs_manager* manager, const void* onnx,
                      size_t onnx_bytes, const gs_tensor* input) {
  const gs_model_source source = {
      .struct_size = sizeof source, .content = onnx, .content_bytes = onnx_bytes};
  float scores[MAX_VALUES];
  gs_output_buffer output = {.data = scores, .bytes = sizeof scores};
  const gs_run_memory memory = {
      .struct_size = sizeof memory, .outputs = &output, .output_count = 1};

  gs_status* status = hybrid->add_graph(manager, 0, &source, (gs_options){0});
  if (status == NULL) status = hybrid->build_graph(manager, 0, NULL, 0);
  if (status == NULL) {
    status = hybrid->run_graph_in(manager, 0, input, 1, (gs_output_allocator){0}, &memory, NULL);
  }
  if (status != NULL) return status;

  int64_t count = 1;
  for (size_t axis = 0; axis < output.shape.rank; ++axis) count *= output.shape.sizes[axis];
  for (int64_t i = 0; i < count && i < MAX_VALUES; ++i) printf("%g\n", scores[i]);
  return NULL;
}

static gs_status* run_on_new_host(const void* onnx, size_t onnx_bytes, const gs_tensor* input) {
  const gs_host* host = NULL;
  gs_feature feature = {0};
  gs_status* status = gs_host_create(NULL, &host);
  if (status == NULL) status = host->acquire(host, "hybrid.manager", "1", GS_HYBRID_ID, &feature);
  if (status == NULL) {
    const gs_hybrid* hybrid = feature.table;
    gs_manager* manager = NULL;
    status = hybrid->create(feature.self, (gs_options){0}, &manager);
    if (status == NULL) status = run(hybrid, manager, onnx, onnx_bytes, input);
    hybrid->destroy(manager);
  }
  gs_host_destroy(host);
  return status;
}

int main(int argc, char** argv) {
  const int count = argc - 2;
  FILE* file = count > 0 && count <= MAX_VALUES ? fopen(argv[1], "rb") : NULL;
  if (file == NULL) {
    fputs("usage: own_memory MODEL.onnx NUMBER...\n", stderr);
    return 2;
  }
  static char onnx[MAX_MODEL_BYTES];
  const size_t onnx_bytes = fread(onnx, 1, sizeof onnx, file);
  fclose(file);

  float values[MAX_VALUES];
  for (int i = 0; i < count; ++i) values[i] = strtof(argv[i + 2], NULL);
  const gs_tensor input = {.type = GS_FLOAT32, .shape = {2, {1, count}}, .memory = {values}};

  gs_status* status = run_on_new_host(onnx, onnx_bytes, &input);
  if (status == NULL) return 0;
  fprintf(stderr, "%s\n", status->message);
  gs_status_free(status);
  return 1;
}
