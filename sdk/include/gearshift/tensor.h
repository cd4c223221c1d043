/* Tensors: dense, row-major and little-endian. These structs never grow. */
#ifndef GEARSHIFT_TENSOR_H
#define GEARSHIFT_TENSOR_H
#include "gearshift/base.h"
GS_EXTERN_C_BEGIN

/* The numbers are ONNX's. Later releases may add types, so decline one that you do not know. */
typedef int32_t gs_type;
enum {
  GS_FLOAT32 = 1,
  GS_UINT8 = 2,
  GS_INT8 = 3,
  GS_UINT16 = 4,
  GS_INT16 = 5,
  GS_INT32 = 6,
  GS_INT64 = 7,
  GS_BOOL = 9, /* One byte, 0 or 1. */
  GS_FLOAT16 = 10,
  GS_FLOAT64 = 11,
  GS_UINT32 = 12,
  GS_UINT64 = 13,
  GS_BFLOAT16 = 16,

  /* Since 0.4. Each element takes a byte, as in NumPy, though ONNX's files pack the narrower ones.
   * Those lie in the byte's low bits: the others are written as zeros, and ignored when read. */
  GS_FLOAT8E4M3FN = 17,
  GS_FLOAT8E4M3FNUZ = 18,
  GS_FLOAT8E5M2 = 19,
  GS_FLOAT8E5M2FNUZ = 20,
  GS_UINT4 = 21,
  GS_INT4 = 22,
  GS_FLOAT4E2M1 = 23,
  GS_FLOAT8E8M0 = 24,
  GS_UINT2 = 25,
  GS_INT2 = 26
};

#define GS_MAX_RANK 8

/* Before a run, any negative size is one that is not known yet. */
#define GS_UNKNOWN_SIZE (-1)

typedef struct gs_shape {
  size_t rank;
  int64_t sizes[GS_MAX_RANK];
} gs_shape;

/* In host memory, handle is an address. In device memory it means something only to the backend. */
typedef struct gs_memory {
  void* handle;
  size_t offset_bytes;
} gs_memory;

enum {
  GS_TENSOR_ON_DEVICE = 1,
  GS_TENSOR_CONSTANT = 2, /* Its value is fixed when the model loads. */
  GS_TENSOR_MAPPED = 4    /* In a read-only mapping of a file, whose pages may be given back. */
}; /* deferred.h has another. */

/* Describes memory without owning it. Elements are aligned to their size. */
typedef struct gs_tensor {
  gs_type type;
  uint32_t flags;
  gs_shape shape;
  gs_memory memory;
} gs_tensor;

/* Only for host memory, and for the device memory of a host-addressable backend. */
static inline void* gs_memory_address(gs_memory memory) {
  return (char*)memory.handle + memory.offset_bytes;
}

GS_EXTERN_C_END
#endif
