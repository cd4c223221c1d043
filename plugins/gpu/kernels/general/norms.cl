// Softmax and the normalisations, of elements of TYPE. A line's later passes read from the cache.
#include "general/team.cl"

// Each function scales a line by a sum, whose terms are taken relative to the largest.
KERNEL void ScaleLines(GLOBAL const void* x, GLOBAL void* y, Lines lines, int function) {
  LOCAL_ARRAY float numbers[GROUP_SIZE];
  const Team team = TeamFor(lines);
  const uint apart = lines.inner.size;
  const bool is_norm = function >= kOverL1Norm;

  float largest = -INFINITY;
  FOR_SHARE(i, team) {
    const float value = LoadFloat(x, TYPE, team.first + i * apart);
    largest = fmax(largest, is_norm ? fabs(value) : value);
  }
  largest = JoinTeam(team, kMax, largest, numbers);
  if (is_norm && !(largest > 0 && largest < INFINITY)) largest = 1;

  float sum = 0;
  FOR_SHARE(i, team) {
    const float value = LoadFloat(x, TYPE, team.first + i * apart);
    const float term = is_norm ? fabs(value) / largest : exp(value - largest);
    sum += function == kOverL2Norm ? term * term : term;
  }
  sum = JoinTeam(team, kAdd, sum, numbers);
  if (function == kOverL2Norm) sum = sqrt(sum);
  const float factor = function == kLogSoftmax ? log(sum) : is_norm && sum == 0 ? 0 : 1 / sum;

  FOR_SHARE(i, team) {
    float value = LoadFloat(x, TYPE, team.first + i * apart);
    if (function == kLogSoftmax) {
      value = value - largest - factor;
    } else {
      value = (is_norm ? value / largest : exp(value - largest)) * factor;
    }
    StoreFloat(y, TYPE, team.first + i * apart, value);
  }
}

// It normalises x + skip + skip_bias, and the skip repeats after skip_count elements. The walk is
// over x, with the operands scale and bias. Only x, scale and y must be given, and y may be x.
KERNEL void NormalizeRows(GLOBAL const void* x, GLOBAL const void* skip,
                          GLOBAL const void* skip_bias, GLOBAL const void* scale,
                          GLOBAL const void* bias, GLOBAL void* y, GLOBAL void* sums,
                          GLOBAL float* means, GLOBAL float* inverse_deviations, Lines lines,
                          Walk walk, uint skip_count, float epsilon) {
  LOCAL_ARRAY float numbers[GROUP_SIZE];
  const Team team = TeamFor(lines);
  const uint skip_first = skip_count > 0 ? team.first % skip_count : 0;
#define SUM_AT(i)                                                                            \
  (LoadFloat(x, TYPE, team.first + i) + (skip ? LoadFloat(skip, TYPE, skip_first + i) : 0) + \
   (skip_bias ? LoadFloat(skip_bias, TYPE, i) : 0))

  float total = 0;
  FOR_SHARE(i, team) total += SUM_AT(i);
  const float mean = JoinTeam(team, kAdd, total, numbers) / (float)lines.length;

  // A second pass, since the mean of squares less the squared mean cancels badly.
  total = 0;
  FOR_SHARE(i, team) {
    const float deviation = SUM_AT(i) - mean;
    total = fma(deviation, deviation, total);
  }
  const float factor =
      1 / sqrt(JoinTeam(team, kAdd, total, numbers) / (float)lines.length + epsilon);
  if (team.leads && means) means[team.line] = mean;
  if (team.leads && inverse_deviations) inverse_deviations[team.line] = factor;

  FOR_SHARE(i, team) {
    const float sum = SUM_AT(i);
    const Offsets at = Locate(&walk, team.first + i);
    const float shift = bias ? LoadFloat(bias, TYPE, at.of[1]) : 0;
    StoreFloat(y, TYPE, team.first + i,
               fma((sum - mean) * factor, LoadFloat(scale, TYPE, at.of[0]), shift));
    if (sums) StoreFloat(sums, TYPE, team.first + i, sum);
  }
}

// The walk is over x, with the channel as its operand.
KERNEL void NormalizeChannels(GLOBAL const void* x, GLOBAL const void* scale,
                              GLOBAL const void* bias, GLOBAL const void* mean,
                              GLOBAL const void* variance, GLOBAL void* y, Walk walk,
                              float epsilon) {
  if (ItemId() >= walk.count) return;
  const uint channel = Locate(&walk, ItemId()).of[0];
  const float factor =
      LoadFloat(scale, TYPE, channel) / sqrt(LoadFloat(variance, TYPE, channel) + epsilon);
  const float centred = LoadFloat(x, TYPE, ItemId()) - LoadFloat(mean, TYPE, channel);
  StoreFloat(y, TYPE, ItemId(), fma(centred, factor, LoadFloat(bias, TYPE, channel)));
}

FUNCTION float Embedding(GLOBAL const void* table, uint rows, uint width, int id, uint column,
                         GLOBAL Fault* fault) {
  if ((uint)id < rows) return LoadFloat(table, TYPE, id * width + column);
  Report(fault, id, rows);
  return 0;
}

// The positions repeat after position_count tokens, and without ids they count up to it.
KERNEL void AddEmbeddings(GLOBAL const int* word_ids, GLOBAL const void* words, uint word_rows,
                          GLOBAL const int* position_ids, GLOBAL const void* positions,
                          uint position_rows, GLOBAL const int* segment_ids,
                          GLOBAL const void* segments, uint segment_rows, GLOBAL void* y,
                          uint tokens, uint position_count, Divisor width, GLOBAL Fault* fault) {
  uint token = ItemId();
  const uint column = DivideOff(&token, width);
  if (token >= tokens) return;
  const uint place = token % position_count;
  float sum = Embedding(words, word_rows, width.size, word_ids[token], column, fault) +
              Embedding(positions, position_rows, width.size,
                        position_ids ? position_ids[place] : (int)place, column, fault);
  if (segment_ids) {
    sum += Embedding(segments, segment_rows, width.size, segment_ids[token], column, fault);
  }
  StoreFloat(y, TYPE, ItemId(), sum);
}

KERNEL void CountOnes(GLOBAL const int* mask, GLOBAL int* counts, Lines lines) {
  LOCAL_ARRAY Number numbers[GROUP_SIZE];
  const Team team = TeamFor(lines);
  Number count = 0;
  FOR_SHARE(i, team) count += mask && mask[team.first + i] == 1;
  count = JoinTeam(team, kAdd, count, numbers);
  if (team.leads) counts[team.line] = (int)count;
}
