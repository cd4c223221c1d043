/* A model source, named model_source.NAME, opens what is not an ONNX file: a checkpoint's folder,
 * say. It describes the model as a small ONNX skeleton in memory, whose weights are external data
 * in the source's own files, or data that it produces on demand. All that serves an ONNX file then
 * serves it too.
 *
 * Lowering asks every feature of this interface about a model's path, unless that ends in ".onnx".
 * This is a draft: any release may change it. */
#ifndef GEARSHIFT_DRAFT_MODEL_SOURCE_H
#define GEARSHIFT_DRAFT_MODEL_SOURCE_H
#include "gearshift/base.h"
GS_EXTERN_C_BEGIN

#define GS_MODEL_SOURCE_ID "gearshift.draft.model_source/1"

/* A file that lowering has opened for the source. All reads of it see one version, or the load
 * fails. It lasts until read has returned and all produced data has been released. */
typedef struct gs_source_file gs_source_file;
struct gs_source_file {
  size_t struct_size;
  size_t bytes;
  /* [concurrent] */
  gs_status* (*read)(const gs_source_file* file, size_t offset_bytes, size_t bytes, void* out);
};

/* External data that is stored nowhere, such as a matrix that is quantised at load. Lowering asks
 * for a part when a backend needs it, and never if the compile cache has what was made of it. */
typedef struct gs_produced_data {
  size_t struct_size;
  size_t bytes;
  /* Says how it is made. With the same files and options, the same text must mean the same bytes.
   */
  const char* identity;
  void* context;
  /* It may read only files that come from open_file. `out` has any alignment. [concurrent] */
  gs_status* (*read)(void* context, size_t offset_bytes, size_t bytes, void* out);
  void (*release)(void* context);
} gs_produced_data;

/* It lasts for one call of read, and copies what it is given. [serial] */
typedef struct gs_skeleton_sink gs_skeleton_sink;
struct gs_skeleton_sink {
  size_t struct_size;

  /* A serialised ModelProto. Call it once. */
  gs_status* (*set_model)(gs_skeleton_sink* sink, const void* onnx, size_t bytes);

  /* Names the file behind one `location` of the skeleton's external data; no other is opened.
   * Lowering trusts the path, so check any part of it that was read from a file. */
  gs_status* (*add_file)(gs_skeleton_sink* sink, const char* location, const char* path);

  gs_status* (*open_file)(gs_skeleton_sink* sink, const char* path, const gs_source_file** out);

  /* Gives the data behind one `location`. If this succeeds, release is called in the end. */
  gs_status* (*add_data)(gs_skeleton_sink* sink, const char* location,
                         const gs_produced_data* data);
};

typedef struct gs_model_reader {
  size_t struct_size;

  /* Non-zero if the path, which need not exist, is this source's to read. It should be quick. A
   * path that two sources recognise is refused. [concurrent] */
  int32_t (*recognize)(void* self, const char* path);

  /* `options` are those of the model, with any that the source's manifest declares. The compile
   * cache goes by the bytes of the skeleton and of its files. The path is put before any message.
   * [concurrent] */
  gs_status* (*read)(void* self, const char* path, gs_options options, gs_skeleton_sink* sink);
} gs_model_reader;

GS_EXTERN_C_END
#endif
