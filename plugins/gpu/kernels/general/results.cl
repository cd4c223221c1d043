// What follows a product's sums, and the kernels that reach that without tiles.
#include "general/curves.cl"
#include "general/sliding.cl"

// `first` is where the matrix begins in y. Only the groups of a convolution have both that and a
// bias or an addend, and they lie side by side.
FUNCTION void StoreResult(const Product* p, float sum, uint first, uint row, uint column,
                          GLOBAL const void* bias, GLOBAL const void* addend, GLOBAL void* y) {
  float result = fma(p->alpha, sum, bias ? LoadFloat(bias, TYPE, first + column) : 0);
  if (CURVE == kGelu) result = Gelu(result);
  if (CURVE == kGeluTanh) result = GeluTanh(result);
  if (p->applies_relu) result = Relu(result);
  if (addend) {
    const uint at = first + row * p->addend_row_step + column * p->addend_column_step;
    result = fma(p->beta, LoadFloat(addend, TYPE, at), result);
  }
  if (p->applies_last_relu) result = Relu(result);
  StoreFloat(y, TYPE, first + row * p->y_row_step + column, result);
}

KERNEL void JoinChunks(GLOBAL const float* chunk_sums, GLOBAL const void* bias,
                       GLOBAL const void* addend, GLOBAL void* y, Product p, Walk matrices) {
  const uint count = matrices.count * p.rows * p.columns;
  if (ItemId() >= count) return;
  float total = 0;
  for (uint chunk = 0; chunk < CountSteps(p.depth, kDepthOfChunk); ++chunk) {
    total += chunk_sums[chunk * count + ItemId()];
  }
  const uint row = ItemId() / p.columns;
  StoreResult(&p, total, Locate(&matrices, row / p.rows).of[2], row % p.rows, ItemId() % p.columns,
              bias, addend, y);
}

// For groups with too few filters to fill a tile, as in a depthwise convolution.
KERNEL void ConvolveDirectly(GLOBAL const void* a, GLOBAL const void* b, GLOBAL const void* bias,
                             GLOBAL const void* addend, GLOBAL void* y, Product p, Sliding window) {
  const uint place = ItemId() / p.y_row_step;
  const uint filter = ItemId() % p.y_row_step;
  if (place >= p.rows) return;
  const uint channels = window.group_channels.size;
  const Pixel corner = CornerAt(&window, place);
  float sum = 0;
  for (uint tap = 0, level = 0; level < p.depth; ++tap, level += channels) {
    const Pixel way = WayToTap(&window, tap);
    const bool is_on = IsOnImage(&window, corner, way);
    const uint first = corner.offset + way.offset + filter / p.columns * channels;
    for (uint i = 0; i < channels; ++i) {
      sum = fma(is_on ? LoadFloat(a, TYPE, first + i) : 0,
                LoadFloat(b, TYPE, filter * p.depth + level + i), sum);
    }
  }
  StoreResult(&p, sum, 0, place, filter, bias, addend, y);
}
