// The Reduce operators, ArgMax, ArgMin and CumSum.
#include "general/team.cl"

#if WHOLE
#define LoadNumber LoadWhole
#define StoreNumber StoreWhole
#define Magnitude(x) max(x, (long)(0 - (ulong)(x)))
#else
#define LoadNumber LoadFloat
#define StoreNumber StoreFloat
#define Magnitude fabs
#endif

FUNCTION Number Term(int term, Number x, Number shift) {
  if (term == kMagnitude) return Magnitude(x);
  if (term == kSquare) return Join(kMul, x, x);
#if SHIFTS
  if (term == kExponential) return exp(x - shift);
#endif
  return x;
}

FUNCTION Number Finish(Reduction how, Number total, Number shift) {
#if WHOLE
  return how.finish == kMean && how.mean_of > 0 ? total / how.mean_of : total;
#else
  if (how.finish == kMean) return total / (float)how.mean_of;
  if (how.finish == kRoot) return sqrt(total);
  return how.finish == kLogarithm ? log(total) + shift : total;
#endif
}

// Each line is cut into GroupsY() parts, and y is [parts, lines]. With SHIFTS, exponentials are
// taken relative to the largest element. `empty` is the total of no elements, as a Number's bits.
KERNEL void Reduce(GLOBAL const void* x, GLOBAL void* y, Lines lines, Walk kept, Walk reduced,
                   Reduction how, long empty) {
  LOCAL_ARRAY Number numbers[GROUP_SIZE];
  const Team team = TeamFor(lines);
  const uint first = Locate(&kept, team.line).of[0];
  const uint share = CountSteps(team.length, GroupsY());
  const uint begin = GroupY() * share + team.lane;
  const uint end = min(team.length, (GroupY() + 1) * share);
  Number shift = 0;
#if SHIFTS
  float largest = -INFINITY;
  for (uint i = begin; i < end; i += team.lanes) {
    largest = fmax(largest, LoadFloat(x, TYPE, first + Locate(&reduced, i).of[0]));
  }
  largest = JoinTeam(team, kMax, largest, numbers);
  if (fabs(largest) < INFINITY) shift = largest;
#endif
  Number total = WHOLE ? (Number)empty : (Number)as_float((uint)empty);
  for (uint i = begin; i < end; i += 4 * team.lanes) {
    Number loaded[4];
    UNROLL for (uint j = 0; j < 4; ++j) {
      const uint place = i + j * team.lanes;
      loaded[j] = place < end ? LoadNumber(x, TYPE, first + Locate(&reduced, place).of[0]) : 0;
    }
    UNROLL for (uint j = 0; j < 4; ++j) {
      if (i + j * team.lanes < end) total = Join(how.join, total, Term(how.term, loaded[j], shift));
    }
  }
  total = JoinTeam(team, how.join, total, numbers);
  if (!team.leads) return;
  StoreNumber(y, how.result_type, GroupY() * lines.count + team.line, Finish(how, total, shift));
}

// A work-item sums a line by itself. Only the device has the axis, and so the number of lines.
KERNEL void SumAlong(GLOBAL const void* x, GLOBAL const void* given_axis, GLOBAL void* y,
                     Extent extent, int type, int axis_type, uint is_exclusive, uint reverses,
                     GLOBAL Fault* fault) {
  long axis = LoadWhole(given_axis, axis_type, 0);
  if (axis < -extent.rank || axis >= extent.rank) {
    Report(fault, axis, extent.rank);
    return;
  }
  if (axis < 0) axis += extent.rank;
  uint outer = 1;
  uint inner = 1;
  for (int i = 0; i < axis; ++i) outer *= extent.sizes[i];
  for (int i = axis + 1; i < extent.rank; ++i) inner *= extent.sizes[i];
  if (ItemId() / inner >= outer) return;
  const uint length = extent.sizes[axis];
  const uint first = ItemId() / inner * length * inner + ItemId() % inner;
  Number total = 0;
  for (uint i = 0; i < length; ++i) {
    const uint at = first + (reverses ? length - 1 - i : i) * inner;
    const Number next = Join(kAdd, total, LoadNumber(x, type, at));
    StoreNumber(y, type, at, is_exclusive ? total : next);
    total = next;
  }
}

// A number in the same order as the elements, or in the reverse order. NaN is the largest in both.
FUNCTION long OrderKey(GLOBAL const void* x, int type, uint i, uint reverses) {
  long key;
  if (IsFloatType(type)) {
    const float value = LoadFloat(x, type, i);
    if (value != value) return LONG_MAX;
    key = value < 0 ? -(long)as_uint(-value) : (long)as_uint(fabs(value));
  } else {
    key = LoadWhole(x, type, i);
  }
  return reverses ? ~key : key;
}

KERNEL void FindExtreme(GLOBAL const void* x, GLOBAL long* y, Lines lines, int type,
                        uint wants_smallest, uint prefers_last) {
  LOCAL_ARRAY Number numbers[GROUP_SIZE];
  const Team team = TeamFor(lines);
  long best = LONG_MIN;
  long merit = LONG_MIN;  // The place of the best, negated if the first is preferred.
  FOR_SHARE(i, team) {
    const long key = OrderKey(x, type, team.first + i * lines.inner.size, wants_smallest);
    if (key < best || (key == best && !prefers_last && i != team.lane)) continue;
    best = key;
    merit = prefers_last ? (long)i : -(long)i;
  }
  if (JoinTeam(team, kMax, best, numbers) != best) merit = LONG_MIN;
  merit = JoinTeam(team, kMax, merit, numbers);
  if (team.leads) y[team.line] = prefers_last ? merit : -merit;
}
