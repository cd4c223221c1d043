/* A model source, named model_source.NAME, opens what is not an ONNX file: a checkpoint's folder,
 * say. It describes the model as a small ONNX skeleton in memory, whose weights are external data
 * in the source's own files. All that serves an ONNX file then serves it too.
 *
 * Lowering asks every feature of this interface about a model's path, unless that ends in ".onnx".
 * This is a draft: any release may change it. */
#ifndef GEARSHIFT_DRAFT_MODEL_SOURCE_H
#define GEARSHIFT_DRAFT_MODEL_SOURCE_H
#include "gearshift/base.h"
GS_EXTERN_C_BEGIN

#define GS_MODEL_SOURCE_ID "gearshift.draft.model_source/1"

/* It lasts for one call of read, and copies what it is given. [serial] */
typedef struct gs_skeleton_sink gs_skeleton_sink;
struct gs_skeleton_sink {
  size_t struct_size;

  /* A serialised ModelProto. Call it once. */
  gs_status* (*set_model)(gs_skeleton_sink* sink, const void* onnx, size_t bytes);

  /* Names the file behind one `location` of the skeleton's external data; no other is opened.
   * Lowering trusts the path, so check any part of it that was read from a file. */
  gs_status* (*add_file)(gs_skeleton_sink* sink, const char* location, const char* path);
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
