// How keys and values lie in pages, so that attention reads them as fragments.
//
// A page is [kv heads, tiles]. A tile is the keys of 16 tokens and then their values, each a matrix
// that lies as [quads of its depth, rows, 4]. The keys' rows are tokens, and the values' rows are
// elements. With int8, a matrix is padded to blocks of 32 elements, and opens with its scales as
// [blocks, tokens].
//
// KEY_SIZE, VALUE_SIZE, PAGE_TOKENS, and ELEMENT_BYTES, which is 4, 2 or 1
#include "decoder/fragment.cl"
#include "decoder/indices.cl"

#define TILE_TOKENS FRAGMENT_SIZE
#define BLOCK_ELEMENTS 32
#define BLOCKS(size) (ELEMENT_BYTES == 1 ? ((size) + BLOCK_ELEMENTS - 1) / BLOCK_ELEMENTS : 0)
#define STORED(size) (ELEMENT_BYTES == 1 ? BLOCKS(size) * BLOCK_ELEMENTS : (size))
#define MATRIX_BYTES(size) (TILE_TOKENS * (BLOCKS(size) * 4 + STORED(size) * ELEMENT_BYTES))
#define TILE_BYTES (MATRIX_BYTES(KEY_SIZE) + MATRIX_BYTES(VALUE_SIZE))
#define PADDING (-1)

typedef struct {
  uint tokens;
  uint kv_heads;
  uint page_count;
  uint table_count;
  uint table_width;
  uint positions_are_wide;
  uint sequences_are_wide;
  uint tables_are_wide;
} Paging;

typedef struct {
  int sequence;  // PADDING also for a token whose indices are out of range.
  uint position;
} Token;

// The faults may be null.
FUNCTION Token TokenAt(Paging paging, GLOBAL const int* positions, GLOBAL const int* sequences,
                       uint index, GLOBAL Fault* bad_sequence, GLOBAL Fault* bad_position) {
  const long sequence = IndexAt(sequences, paging.sequences_are_wide, index);
  const long position = IndexAt(positions, paging.positions_are_wide, index);
  const long room = (long)paging.table_width * PAGE_TOKENS;
  Token token = {PADDING, 0};
  if (sequence == PADDING) return token;
  if (sequence < 0 || sequence >= paging.table_count) {
    if (bad_sequence) Report(bad_sequence, sequence, paging.table_count);
  } else if (position < 0 || position >= room) {
    if (bad_position) Report(bad_position, position, room);
  } else {
    token.sequence = sequence;
    token.position = position;
  }
  return token;
}

// The offset of the tile that holds a position, or -1 if the table names no page.
FUNCTION long TileAt(Paging paging, GLOBAL const int* tables, int sequence, uint position,
                     uint head, GLOBAL Fault* bad_page) {
  const long page = IndexAt(tables, paging.tables_are_wide,
                            (ulong)sequence * paging.table_width + position / PAGE_TOKENS);
  if (page < 0 || page >= paging.page_count) {
    Report(bad_page, page, paging.page_count);
    return -1;
  }
  return ((page * paging.kv_heads + head) * PAGE_TOKENS + position % PAGE_TOKENS) / TILE_TOKENS *
         TILE_BYTES;
}

// The keys' last quad may be narrower.
FUNCTION uint KeyIndex(uint token, uint element) {
  const uint first = element & ~3u;
  return first * TILE_TOKENS + token * min(4u, STORED(KEY_SIZE) - first) + element % 4;
}
FUNCTION uint ValueIndex(uint token, uint element) {
  return (token / 4 * STORED(VALUE_SIZE) + element) * 4 + token % 4;
}

FUNCTION float ElementAt(GLOBAL const uchar* elements, uint index) {
  return ELEMENT_BYTES == 4 ? ((GLOBAL const float*)elements)[index]
                            : HalfToFloat(((GLOBAL const ushort*)elements)[index]);
}

FUNCTION float4 BytesToFloats(uint bytes) {
  return Float4((signed char)bytes, (signed char)(bytes >> 8), (signed char)(bytes >> 16),
                (signed char)(bytes >> 24));
}

// Two quads, from an index that is a multiple of 8.
FUNCTION void LoadQuads(GLOBAL const uchar* elements, uint index, float4* even, float4* odd) {
  elements += index * ELEMENT_BYTES;
#if ELEMENT_BYTES == 4
  *even = LoadFloat4(elements);
  *odd = LoadFloat4(elements + 16);
#elif ELEMENT_BYTES == 2
  const uint4 words = LoadUint4(elements);
  *even = HalvesToFloats(words.x, words.y);
  *odd = HalvesToFloats(words.z, words.w);
#else
  const uint2 words = LoadUint2(elements);
  *even = BytesToFloats(words.x);
  *odd = BytesToFloats(words.y);
#endif
}

// Elements past the size read as zeros.
FUNCTION float4 KeyQuadAt(GLOBAL const uchar* keys, uint token, uint first) {
#define KEY_ELEMENT(i) first + i < KEY_SIZE ? ElementAt(keys, KeyIndex(token, first + i)) : 0
  return Float4(KEY_ELEMENT(0), KEY_ELEMENT(1), KEY_ELEMENT(2), KEY_ELEMENT(3));
}

FUNCTION Fragment KeyFragment(GLOBAL const uchar* tile, uint fragment) {
  const uint token = 2 * LanePair();
  const uint first = fragment * FRAGMENT_SIZE + 4 * LaneQuad();
  if ((fragment + 1) * FRAGMENT_SIZE > STORED(KEY_SIZE)) {
    return FragmentOf(KeyQuadAt(tile, token, first), KeyQuadAt(tile, token + 1, first));
  }
  float4 even, odd;
  LoadQuads(tile + BLOCKS(KEY_SIZE) * TILE_TOKENS * 4, first * TILE_TOKENS + 4 * token, &even,
            &odd);
  if (ELEMENT_BYTES > 1) return FragmentOf(even, odd);
  GLOBAL const float* scales =
      (GLOBAL const float*)tile + first / BLOCK_ELEMENTS * TILE_TOKENS + token;
  return FragmentOf(even * scales[0], odd * scales[1]);
}

FUNCTION float4 ValueQuadAt(GLOBAL const uchar* values, uint token, uint element) {
  const uint index = ValueIndex(token, min(element, VALUE_SIZE - 1u));
  return Float4(ElementAt(values, index), ElementAt(values, index + 1),
                ElementAt(values, index + 2), ElementAt(values, index + 3));
}

// Of four neighbouring positions, those outside [begin, end) get `other`.
FUNCTION float4 Within(float4 x, uint first, uint begin, uint end, float other) {
  const uint at = first - begin;
  const uint count = end - begin;
  return Float4(at < count ? x.x : other, at + 1 < count ? x.y : other,
                at + 2 < count ? x.z : other, at + 3 < count ? x.w : other);
}

// What a page's earlier owner left outside [begin, end) may be NaN, which no weight of 0 would
// hide. Rows past the size hold anything.
FUNCTION Fragment ValueFragment(GLOBAL const uchar* tile, uint fragment, uint position, uint begin,
                                uint end) {
  GLOBAL const uchar* values = tile + MATRIX_BYTES(KEY_SIZE);
  const uint token = 4 * LaneQuad();
  const uint element =
      min(fragment * FRAGMENT_SIZE + 2 * LanePair(), (STORED(VALUE_SIZE) - 1u) & ~1u);
  float4 even, odd;
  if (STORED(VALUE_SIZE) % 2 == 0) {
    LoadQuads(values + BLOCKS(VALUE_SIZE) * TILE_TOKENS * 4, ValueIndex(token, element), &even,
              &odd);
  } else {
    even = ValueQuadAt(values, token, element);
    odd = ValueQuadAt(values, token, element + 1);
  }
  if (ELEMENT_BYTES == 1) {
    const float4 scales = LoadFloat4(values + (element / BLOCK_ELEMENTS * TILE_TOKENS + token) * 4);
    even *= scales;
    odd *= scales;
  }
  return FragmentOf(Within(even, position + token, begin, end, 0),
                    Within(odd, position + token, begin, end, 0));
}
