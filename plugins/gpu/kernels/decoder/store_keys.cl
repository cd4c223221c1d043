// The first part of PagedAttention: it checks each token's indices, and stores its key and value.
#include "decoder/pages.cl"

// NaN or infinity makes the scale NaN, and with it the whole block.
FUNCTION float BlockScale(GLOBAL const float* row, uint size, uint block) {
  float largest = 0;
  float spoilt = 0;
  for (uint i = block * BLOCK_ELEMENTS; i < min(size, (block + 1) * BLOCK_ELEMENTS); ++i) {
    largest = fmax(largest, fabs(row[i]));
    spoilt = fma(row[i], 0.0f, spoilt);
  }
  return largest / 127 + spoilt;
}

FUNCTION void StoreElement(GLOBAL const float* row, uint size, uint element, float value,
                           GLOBAL uchar* matrix, uint token, uint index) {
#if ELEMENT_BYTES == 4
  ((GLOBAL float*)matrix)[index] = value;
#elif ELEMENT_BYTES == 2
  ((GLOBAL ushort*)matrix)[index] = FloatToHalf(value);
#else
  const uint block = element / BLOCK_ELEMENTS;
  const float scale = BlockScale(row, size, block);
  if (element % BLOCK_ELEMENTS == 0) ((GLOBAL float*)matrix)[block * TILE_TOKENS + token] = scale;
  matrix[BLOCKS(size) * TILE_TOKENS * 4 + index] = scale > 0 ? (int)rint(value / scale) : 0;
#endif
}

// x counts the tokens and y the heads; z cuts up a key and its value. It lets attention start only
// once all before it is done, so that attention can look up its pages early.
KERNEL void StoreKeys(GLOBAL const float* keys, GLOBAL const float* values, GLOBAL uchar* pages,
                      GLOBAL const int* positions, GLOBAL const int* sequences,
                      GLOBAL const int* tables, Paging paging, GLOBAL Fault* bad_sequence,
                      GLOBAL Fault* bad_position, GLOBAL Fault* bad_page) {
  const uint item = GroupZ() * GROUP_SIZE + LocalId();
  const bool is_key = item < STORED(KEY_SIZE);
  const uint element = is_key ? item : item - STORED(KEY_SIZE);
  const uint size = is_key ? KEY_SIZE : VALUE_SIZE;
  if (element >= STORED(size)) return;
  GLOBAL const float* row =
      (is_key ? keys : values) + ((ulong)GroupX() * paging.kv_heads + GroupY()) * size;
  const float value = element < size ? row[element] : 0;

  const Token token = TokenAt(paging, positions, sequences, GroupX(), bad_sequence, bad_position);
  if (token.sequence == PADDING) return;
  const long tile = TileAt(paging, tables, token.sequence, token.position, GroupY(), bad_page);
  if (tile < 0) return;
  const uint place = token.position % TILE_TOKENS;
  StoreElement(row, size, element, value, pages + tile + (is_key ? 0 : MATRIX_BYTES(KEY_SIZE)),
               place, is_key ? KeyIndex(place, element) : ValueIndex(place, element));
}
