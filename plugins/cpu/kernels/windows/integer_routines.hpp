// One instruction set's loops for convolutions of bytes.
#pragma once

#include "kernels/windows/activation.hpp"
#include "kernels/windows/patches.hpp"
#include "kernels/windows/taps.hpp"
#include "products/narrow/routines.hpp"

namespace gs::cpu {

// Arrays by channel may be read this far past their end.
inline constexpr size_t kChannelSlack = 16;

// How exact sums become y: (sum + term) * scale, and then either rounding, or a bias and the
// activation's bounds. Sums as int32 stop after the term.
struct SumFinish {
  ops::IntegerConv::Result result;
  const int32_t* terms;  // These three go by channel.
  const float* scales;
  const float* bias;
  Rounding rounding;  // Its scale is in the others.
  float lowest;
  float highest;
  void* y;
  size_t channels;
};

// Unsigned rows times one panel of signed filters.
struct BytePanelProduct {
  Patches::Rows a;
  Interval rows;  // Of y.
  size_t quads;   // Of a row.
  const int32_t* panel;
  Interval channels;        // Of y.
  const int32_t* row_sums;  // Null if no filter has a zero point.
  const int32_t* zeros;     // By channel.
};

struct ByteChannels {
  const void* x;
  bool is_signed;
  float x_zero;
  const float* weights;
  const int32_t* zeros;
};

struct IntegerVisionRoutines {
  size_t lanes;
  // A panel has a word for each of these filters, or of the whole vectors that hold the last ones,
  // for each four steps of the depth.
  size_t panel_columns;
  void (*multiply)(InstructionSet set, const BytePanelProduct& product, const SumFinish& finish);
  void (*sum_rows)(Patches::Rows a, size_t rows, size_t depth, int32_t* sums);
  // With a filter for each channel. It sums in floats.
  void (*convolve_channels)(const ByteChannels& operands, const PlaceRun& run,
                            const SumFinish& finish);
};

const IntegerVisionRoutines& IntegerVisionRoutinesFor(InstructionSet set);

}  // namespace gs::cpu
