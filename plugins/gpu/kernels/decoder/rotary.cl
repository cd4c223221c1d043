// RotaryHeads. A subgroup does one head, of the query, the key or the value.

typedef struct {
  uint heads;
  uint kv_heads;
  uint all_heads;
  uint size;
  uint pairs;
  uint is_interleaved;
  uint query_norm_length;  // One head, all of them, or 0.
  uint key_norm_length;
  float magnitude;
  float epsilon;
  float clip;
} Rotary;

FUNCTION float NormedAndClipped(GLOBAL const float* x, GLOBAL const float* norm, float factor,
                                float clip, uint i) {
  const float value = norm ? x[i] * factor * norm[i] : x[i];
  return fabs(value) > clip ? copysign(clip, value) : value;
}

// x counts the tokens.
KERNEL void RotateHeads(GLOBAL const float* x, GLOBAL const int* positions,
                        GLOBAL const float* frequencies, GLOBAL const float* query_norm,
                        GLOBAL const float* key_norm, GLOBAL float* query, GLOBAL float* key,
                        GLOBAL float* value, Rotary rotary) {
  USE_SCRATCH;
  LetNextKernelStart();
  const uint index = min(GroupY() * SUBGROUPS + Subgroup(), rotary.all_heads - 1);
  const bool is_query = index < rotary.heads;
  const bool is_value = index >= rotary.heads + rotary.kv_heads;
  const uint head = is_query ? index : (index - rotary.heads) % rotary.kv_heads;
  const uint norm_length = is_value   ? 0
                           : is_query ? rotary.query_norm_length
                                      : rotary.key_norm_length;
  const uint within_norm = norm_length > rotary.size ? head * rotary.size : 0;
  GLOBAL const float* norm = norm_length ? (is_query ? query_norm : key_norm) + within_norm : 0;
  x += ((ulong)GroupX() * rotary.all_heads + index) * rotary.size;
  GLOBAL float* y =
      (is_query   ? query
       : is_value ? value
                  : key) +
      ((ulong)GroupX() * (is_query ? rotary.heads : rotary.kv_heads) + head) * rotary.size;
  AwaitInputs();

  const float position = positions[GroupX()];
  float squares = 0;
#pragma unroll 4
  for (uint i = Lane(); i < norm_length; i += SUBGROUP_SIZE) {
    const float element = (x - within_norm)[i];
    squares = fma(element, element, squares);
  }
  const float factor = 1 / sqrt(SubgroupSum(squares, scratch) / norm_length + rotary.epsilon);
  if (GroupY() * SUBGROUPS + Subgroup() != index) return;

  const uint pairs = is_value ? 0 : rotary.pairs;
  for (uint pair = Lane(); pair < pairs; pair += SUBGROUP_SIZE) {
    const uint first = rotary.is_interleaved ? 2 * pair : pair;
    const uint second = first + (rotary.is_interleaved ? 1 : pairs);
    const float a = NormedAndClipped(x, norm, factor, rotary.clip, first);
    const float b = NormedAndClipped(x, norm, factor, rotary.clip, second);
    const float angle = position * frequencies[pair];
    const float cosine = cos(angle) * rotary.magnitude;
    const float sine = sin(angle) * rotary.magnitude;
    y[first] = a * cosine - b * sine;
    y[second] = b * cosine + a * sine;
  }
  for (uint i = 2 * pairs + Lane(); i < rotary.size; i += SUBGROUP_SIZE) {
    y[i] = NormedAndClipped(x, norm, factor, rotary.clip, i);
  }
}
