/* Since 0.4. A sequence or an optional travels as one uint8 tensor of rank 1, which holds its items
 * end to end. Each item is a gs_item, then its elements, then zeros up to a multiple of
 * GS_ITEM_ALIGNMENT bytes. So an empty sequence has no bytes, and joining two joins their bytes.
 *
 * An optional that has a value is that value: one item, or a sequence. One that has none is a
 * single gs_item of zeros. */
#ifndef GEARSHIFT_ITEMS_H
#define GEARSHIFT_ITEMS_H

#include "gearshift/tensor.h"

GS_EXTERN_C_BEGIN

#define GS_ITEM_ALIGNMENT 16

/* Never grows. */
typedef struct gs_item {
  gs_type type;
  uint32_t reserved;
  gs_shape shape;
} gs_item;

GS_EXTERN_C_END
#endif
