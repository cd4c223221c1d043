#include "products/narrow/weight_form.hpp"

#include <cstring>

#include "products/narrow/routines.hpp"

namespace gs::cpu {
namespace {

constexpr size_t kWeightsPerThread = size_t{1} << 15;
constexpr size_t kActivationsPerThread = size_t{1} << 12;
constexpr size_t kWidestPanel = 64;

Encoding EncodingOf(gs_type type) {
  if (type == GS_FLOAT32) return Encoding::kFloat32;
  if (IsHalf(type)) return type == GS_FLOAT16 ? Encoding::kFloat16 : Encoding::kBFloat16;
  return IsNibble(type) ? Encoding::kNibbles : Encoding::kBytes;
}

// One panel's share of a matrix.
struct PanelSource : StoredMatrix {
  size_t rows;
  size_t columns;
  size_t width;
};

// Of a float32, it takes the upper half.
void PackHalves(PanelSource from, uint16_t* to) {
  const size_t bytes = ElementBytes(from.type);
  const auto* halves = static_cast<const std::byte*>(from.data) + bytes - 2;
  for (size_t row = 0; row < from.rows; ++row, to += from.width) {
    for (size_t column = 0; column < from.columns; ++column) {
      std::memcpy(to + column, halves + bytes * from.IndexOf(row, column), 2);
    }
  }
}

template <size_t kBits>
void PackCodes(InstructionSet set, PanelSource from, uint32_t* to) {
  constexpr size_t kSteps = 32 / kBits;
  const uint32_t sign = IsSignedCode(from.type) ? 1U << (kBits - 1) : 0;
  if (sign == 0 && from.row_stride == 1 && from.column_stride >= from.rows &&
      from.column_stride % kSteps == 0 && from.first % kSteps == 0) {
    // The model's words are ours already, and only need transposing.
    const MatrixView words{static_cast<const float*>(from.data) + from.first / kSteps, 1,
                           from.column_stride / kSteps};
    return GemmRoutinesFor(set).copy(words, DivideUp(from.rows, kSteps), from.columns,
                                     reinterpret_cast<float*>(to), from.width);
  }
  for (size_t row = 0; row < from.rows; ++row) {
    uint32_t* words = to + row / kSteps * from.width;
    const size_t shift = row % kSteps * kBits;
    for (size_t column = 0; column < from.columns; ++column) {
      words[column] |= (CodeAt<kBits>(from.data, from.IndexOf(row, column)) ^ sign) << shift;
    }
  }
}

template <typename T>
void PackValues(PanelSource from, float offset, T* to) {
  std::array<float, kWidestPanel> values{};
  for (size_t row = 0; row < from.rows; ++row, to += from.width) {
    ReadRow(from, row, from.columns, values.data());
    for (size_t i = 0; i < from.columns; ++i) to[i] = static_cast<T>(values[i] + offset);
  }
}

size_t BytesPerColumn(const WeightForm& form, WeightPart part) {
  if (part == kWeightElements) return form.words() * sizeof(uint32_t);
  const bool is_narrow = part == kWeightZeros && form.zero_points == ZeroPoints::kCodes;
  return form.blocks() * (is_narrow ? 1 : sizeof(float));
}

void PackPanel(const WeightForm& form, WeightPart part, const PanelSource& from, void* to) {
  std::memset(to, 0, from.width * BytesPerColumn(form, part));
  if (part == kWeightZeros && form.zero_points == ZeroPoints::kCodes) {
    PackValues(from, IsSignedCode(from.type) ? form.fixed_zero : 0, static_cast<uint8_t*>(to));
  } else if (part != kWeightElements) {
    PackValues(from, 0, static_cast<float*>(to));
  } else if (form.encoding == Encoding::kNibbles) {
    PackCodes<4>(form.set, from, static_cast<uint32_t*>(to));
  } else if (form.encoding == Encoding::kBytes) {
    PackCodes<8>(form.set, from, static_cast<uint32_t*>(to));
  } else {
    PackHalves(from, static_cast<uint16_t*>(to));
  }
}

}  // namespace

WeightForm::WeightForm(InstructionSet target, gs_type type, size_t rows, size_t width)
    : set(target),
      encoding(EncodingOf(type)),
      depth(rows),
      columns(width),
      block_words(std::max<size_t>(words(), 1)) {
  if (IsSignedCode(type)) CentreZeroPoints();
}

size_t WeightForm::PackedBytes(WeightPart part) const {
  const size_t bytes = part == kWeightElements && encoding == Encoding::kFloat32
                           ? PanelLayout(set, depth, columns).element_count() * sizeof(float)
                           : padded_columns() * BytesPerColumn(*this, part);
  return RoundUp(bytes, kCacheLineBytes);
}

void WeightForm::Pack(Device& device, WeightPart part, const StoredMatrix& from,
                      void* packed) const {
  if (encoding == Encoding::kFloat32) {
    const MatrixView b{static_cast<const float*>(from.data) + from.first, from.row_stride,
                       from.column_stride};
    return PanelLayout(set, depth, columns).Pack(device, b, static_cast<float*>(packed));
  }
  const size_t rows = part == kWeightElements ? depth : blocks();
  if (rows == 0) return;
  const size_t width = panel_columns();
  const size_t grain = RoundUp(DivideUp(kWeightsPerThread, rows), width);
  device.ParallelRanges(columns, grain, [&](size_t begin, size_t end) {
    for (size_t column = begin; column < end; column += width) {
      PanelSource panel{from, rows, std::min(width, end - column), width};
      panel.first = from.IndexOf(0, column);
      PackPanel(*this, part, panel,
                static_cast<std::byte*>(packed) + column * BytesPerColumn(*this, part));
    }
  });
}

size_t WeightForm::ScratchCount(size_t rows) const {
  return rounds_activations ? rows * RoundedRows::RowCount(*this) : 0;
}

void WeightForm::Multiply(Device& device, const GemmPlan& plan, size_t threads,
                          GemmOperands operands, const PackedParts& b, float* scratch) const {
  if (encoding == Encoding::kFloat32) {
    operands.packed_b = static_cast<const float*>(b[kWeightElements]);
    return plan.Run(device, operands);
  }
  if (!rounds_activations) {
    const auto multiply = UnpackingProductFor(set, encoding);
    return plan.ForEachBlock(device,
                             [&](const GemmBlock& block) { multiply(*this, operands, b, block); });
  }
  const IntegerRoutines& routines = IntegerRoutinesFor(set);
  const RoundedRows a(*this, scratch);
  const size_t rows = plan.sizes().rows;
  const size_t grain = threads == 1 ? rows : DivideUp(kActivationsPerThread, depth);
  device.ParallelRanges(rows, grain, [&](size_t begin, size_t end) {
    for (size_t row = begin; row < end; ++row) {
      routines.round_row(*this, operands.a + row * operands.a_stride, a.From(row));
    }
  });
  plan.ForEachBlock(device, [&](const GemmBlock& block) {
    routines.multiply_rounded(*this, a, operands, b, block);
  });
}

}  // namespace gs::cpu
