/* Weights that a kernel reads in parts, so that the rest never takes memory. */
#ifndef GEARSHIFT_DEFERRED_H
#define GEARSHIFT_DEFERRED_H
#include "gearshift/base.h"
GS_EXTERN_C_BEGIN

enum {
  /* A flag of gs_weight_form, for a kernel with attach. In launches the input has no memory. */
  GS_WEIGHT_DEFERRED = 2,
  /* Since 0.3. A flag of gs_weight_form with a layout: pack_weight may find the input deferred. Its
   * gs_deferred then has no digest, and lasts for that call. */
  GS_WEIGHT_PACKED_IN_PARTS = 4,
  /* A flag of gs_tensor, which such an input has: memory.handle is a gs_deferred. */
  GS_TENSOR_DEFERRED = 8
};

/* It lasts as long as the model. */
typedef struct gs_deferred {
  size_t struct_size;
  uint64_t digest; /* Of all the weight's bytes, and the same in every process. */

  /* Copies a part of the weight to host memory. It may read the model's file, so call it while the
   * model loads: IO_ERROR if the file no longer has those bytes. [concurrent] */
  gs_status* (*read)(const struct gs_deferred* self, size_t offset_bytes, size_t bytes, void* out);
} gs_deferred;

GS_EXTERN_C_END
#endif
