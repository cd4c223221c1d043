// Kernels that copy elements to other places, in units of up to 16 bytes where they lie together.
#include "general/elements.cl"

#define COPY_AS(Unit) ((GLOBAL Unit*)to)[i] = ((GLOBAL const Unit*)from)[j]

FUNCTION void CopyUnit(GLOBAL void* to, uint i, GLOBAL const void* from, uint j, uint bytes) {
  switch (bytes) {
    case 16: COPY_AS(uint4); break;
    case 8: COPY_AS(uint2); break;
    case 4: COPY_AS(uint); break;
    case 2: COPY_AS(ushort); break;
    default: COPY_AS(uchar);
  }
}

KERNEL void Move(GLOBAL const void* x, GLOBAL void* y, Walk walk, uint first, uint unit_bytes) {
  if (ItemId() >= walk.count) return;
  CopyUnit(y, ItemId(), x, first + Locate(&walk, ItemId()).of[0], unit_bytes);
}

// Transposes matrices of UNIT through local memory, so that both sides are coalesced. The rows are
// dense in x, and the columns in y. The walk is over the matrices, with the operands x and y.
#define SIDE 32

KERNEL void Turn(GLOBAL const void* x, GLOBAL void* y, Walk matrices, uint rows, uint columns,
                 uint row_step, uint column_step) {
  LOCAL_ARRAY UNIT tile[SIDE][SIDE + 1];
  const uint across = CountSteps(columns, SIDE);
  const uint down = CountSteps(rows, SIDE);
  const uint left = GroupX() % across * SIDE;
  const uint top = GroupX() / across % down * SIDE;
  const Offsets at = Locate(&matrices, GroupX() / across / down);
  const uint lane = LocalId() % SIDE;
  UNROLL for (uint pass = 0; pass < SIDE; pass += GROUP_SIZE / SIDE) {
    const uint row = pass + LocalId() / SIDE;
    if (top + row >= rows || left + lane >= columns) continue;
    tile[row][lane] = ((GLOBAL const UNIT*)x)[at.of[0] + (top + row) * row_step + left + lane];
  }
  Barrier();
  UNROLL for (uint pass = 0; pass < SIDE; pass += GROUP_SIZE / SIDE) {
    const uint column = pass + LocalId() / SIDE;
    if (top + lane >= rows || left + column >= columns) continue;
    ((GLOBAL UNIT*)y)[at.of[1] + (left + column) * column_step + top + lane] = tile[lane][column];
  }
}

// Concat if it joins, or else Split.
KERNEL void MoveParts(GLOBAL void* whole, GLOBAL void* a, GLOBAL void* b, GLOBAL void* c,
                      GLOBAL void* d, Parts parts, uint joins) {
  uint row = ItemId();
  const uint column = DivideOff(&row, parts.width);
  if (row >= parts.rows) return;
  const uint which =
      (column >= parts.ends[0]) + (column >= parts.ends[1]) + (column >= parts.ends[2]);
  GLOBAL void* part = which == 0 ? a : which == 1 ? b : which == 2 ? c : d;
  const uint begin = which == 0 ? 0 : parts.ends[which - 1];
  const uint in_part = row * (parts.ends[which] - begin) + column - begin;
  const uint in_whole = row * parts.whole_width + parts.first + column;
  CopyUnit(joins ? whole : part, joins ? in_whole : in_part, joins ? part : whole,
           joins ? in_part : in_whole, parts.unit_bytes);
}

// The walk gives the place in the data at index 0 of the indexed axes, and the place of the tuple.
KERNEL void Gather(GLOBAL const void* data, GLOBAL const void* indices, GLOBAL void* y, Walk walk,
                   IndexedAxes axes, uint unit_bytes, GLOBAL Fault* fault) {
  if (ItemId() >= walk.count) return;
  const Offsets at = Locate(&walk, ItemId());
  uint source = at.of[0];
  for (uint i = 0; i < axes.count; ++i) {
    const long index = LoadWhole(indices, axes.type == kInt32 ? kInt32 : kInt64, at.of[1] + i);
    const long size = axes.sizes[i];
    if (index < -size || index >= size) {
      Report(fault, index, size);
      return;
    }
    source += (uint)(index < 0 ? index + size : index) * axes.strides[i];
  }
  CopyUnit(y, ItemId(), data, source, unit_bytes);
}

// Which of the kept elements a place of the output copies. Negative for the constant.
FUNCTION int KeptElement(PaddingAxis axis, int mode, int place) {
  const int index = place - axis.before;
  if (index >= 0 && index < axis.kept) return index;
  if (mode == kPadWithConstant) return -1;
  if (mode == kPadWithEdge || axis.kept == 1) return index < 0 ? 0 : axis.kept - 1;
  const uint period = mode == kPadByWrapping ? axis.kept : 2 * (uint)(axis.kept - 1);
  const uint phase = index < 0 ? period - 1 - (uint)(-1 - index) % period : (uint)index % period;
  return phase < (uint)axis.kept ? phase : period - phase;
}

// `type` is an integer type of the elements' size. Without a filler, the constant is `bits`.
KERNEL void Pad(GLOBAL const void* x, GLOBAL const void* filler, GLOBAL void* y, Padding padding,
                int type, long bits) {
  if (ItemId() >= padding.count) return;
  uint place = ItemId();
  uint source = padding.first;
  for (uint i = 0; i < padding.rank; ++i) {
    const PaddingAxis axis = padding.axes[i];
    const int index = KeptElement(axis, padding.mode, DivideOff(&place, axis.size));
    if (index < 0) {
      StoreWhole(y, type, ItemId(), filler ? LoadWhole(filler, type, 0) : bits);
      return;
    }
    source += index * axis.stride;
  }
  StoreWhole(y, type, ItemId(), LoadWhole(x, type, source));
}

KERNEL void KeepTriangle(GLOBAL const void* x, GLOBAL const long* diagonal, GLOBAL void* y,
                         uint count, Divisor rows, Divisor columns, int type, uint is_upper) {
  if (ItemId() >= count) return;
  uint place = ItemId();
  const long column = DivideOff(&place, columns);
  const long above = column - DivideOff(&place, rows);
  const long k = diagonal ? *diagonal : 0;
  const bool keeps = is_upper ? above >= k : above <= k;
  StoreWhole(y, type, ItemId(), keeps ? LoadWhole(x, type, ItemId()) : 0);
}
