// The table of weight formats. A new one is a file in this folder and a row here.
// narrow/format-inl.h says what the file holds.
#pragma once

// Each format, and the types of stored weights that it packs.
#define GS_WEIGHT_FORMATS(ROW)  \
  ROW(Float32, GS_FLOAT32)      \
  ROW(Float16, GS_FLOAT16)      \
  ROW(BFloat16, GS_BFLOAT16)    \
  ROW(Bytes, GS_UINT8, GS_INT8) \
  ROW(Nibbles, kUint4, kInt4)   \
  ROW(Blocks, kQuantisedBlocks) \
  ROW(Crumbs, GS_UINT2, GS_INT2)
