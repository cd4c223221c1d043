/* One operator application, as shape functions and kernels see it. */
#ifndef GEARSHIFT_NODE_H
#define GEARSHIFT_NODE_H
#include "gearshift/tensor.h"
GS_EXTERN_C_BEGIN

/* The numbers are ONNX's. Later releases may add kinds. */
typedef int32_t gs_attribute_kind;
enum {
  GS_ATTRIBUTE_FLOAT = 1,  /* values is a const float*. */
  GS_ATTRIBUTE_INT = 2,    /* const int64_t* */
  GS_ATTRIBUTE_STRING = 3, /* const char*, terminated; count is its length. */
  GS_ATTRIBUTE_TENSOR = 4, /* const gs_tensor*, in host memory. */
  GS_ATTRIBUTE_FLOATS = 6, /* const float* */
  GS_ATTRIBUTE_INTS = 7,   /* const int64_t* */
  GS_ATTRIBUTE_STRINGS = 8 /* const char* const* */
};

typedef struct gs_attribute {
  const char* name;
  const void* values;
  size_t count;
  gs_attribute_kind kind;
  uint32_t reserved;
} gs_attribute;

typedef struct gs_node {
  size_t struct_size;
  const gs_tensor* const* inputs; /* An omitted input or output is NULL. */
  size_t input_count;
  gs_tensor* const* outputs;
  size_t output_count;
  const gs_attribute* attributes;
  size_t attribute_count;
  const char* name;   /* Unique in its model. */
  const char* domain; /* "" for standard ONNX. */
  const char* op;
  int64_t opset; /* The version of the domain that the node was written for. */
  size_t index;  /* Grows along the model's nodes, and is the same on every gear. */
} gs_node;

GS_EXTERN_C_END
#endif
