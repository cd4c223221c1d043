#include "products/integer_matrix.hpp"

#include <optional>

#include "kernels/float_kernel.hpp"

namespace gs::cpu {
namespace {

// Taking this from a uint8 and its zero point makes them int8, and adding it does the reverse.
constexpr int32_t kHalfByteRange = 128;
constexpr size_t kLeftBytesPerThread = size_t{1} << 15;

// Exporters often halve the range of weights, because two products then fit into 16 bits. Lowers
// such codes to at most kHalfByteRange, and returns by how much. Padding stays zero.
std::optional<uint8_t> LowerNarrowCodes(std::span<const uint8_t> stored, uint8_t flip,
                                        std::span<uint8_t> packed) {
  uint8_t lowest = UINT8_MAX;
  uint8_t highest = 0;
  for (const uint8_t byte : stored) {
    lowest = std::min<uint8_t>(lowest, byte ^ flip);
    highest = std::max<uint8_t>(highest, byte ^ flip);
  }
  if (highest - lowest > kHalfByteRange) return std::nullopt;
  for (uint8_t& code : packed) code = std::max(code, lowest) - lowest;
  return lowest;
}

}  // namespace

IntegerMatrix::IntegerMatrix(InstructionSet set, const gs_tensor& b)
    : form_(set, b.type, CountFromEnd(b.shape, b.shape.rank == 1 ? 1 : 2),
            b.shape.rank == 1 ? 1 : CountFromEnd(b.shape, 1)) {}

void IntegerMatrix::Pack(Device& device, const gs_tensor& b, size_t matrix, void* packed) const {
  const size_t first = matrix * form_.depth * form_.columns;
  form_.Pack(device, kWeightElements, {Data<const void>(b), b.type, first, form_.columns, 1},
             packed);
  const std::optional<uint8_t> lowered = LowerNarrowCodes(
      {Data<const uint8_t>(b) + first, form_.depth * form_.columns},
      b.type == GS_INT8 ? kHalfByteRange : 0,
      {static_cast<uint8_t*>(packed), form_.groups() * form_.padded_columns() * sizeof(uint32_t)});
  static_cast<int32_t*>(packed)[word_count() - 1] = lowered ? *lowered : -1;

  const size_t width = form_.panel_columns();
  const auto* word = static_cast<const uint32_t*>(packed);
  uint32_t* sums = static_cast<uint32_t*>(packed) + sums_offset();
  std::fill_n(sums, form_.padded_columns(), 0);
  for (size_t column = 0; column < form_.columns; column += width) {
    for (size_t row = 0, rows = form_.groups(); row < rows; ++row) {
      for (size_t i = 0; i < width; ++i, ++word) {
        const uint32_t pairs = (*word & 0x00ff00ff) + (*word >> 8 & 0x00ff00ff);
        sums[column + i] += (pairs & 0xffff) + (pairs >> 16);
      }
    }
  }
}

int32_t IntegerMatrix::PackedZero(float zero) const {
  return static_cast<int32_t>(zero) + (form_.type == GS_INT8 ? kHalfByteRange : 0);
}

void IntegerMatrix::Multiply(Device& device, const GemmPlan& plan, const LeftBytes& a,
                             IntegerOperands operands, float* scratch) const {
  const IntegerRoutines& routines = IntegerRoutinesFor(form_.set);
  const GemmSizes sizes = plan.sizes();
  const size_t stride = RowStride();
  const uint8_t flip = a.type == GS_INT8 ? 0 : kHalfByteRange;
  const int32_t zero = a.zero - flip;
  auto* rows = reinterpret_cast<int8_t*>(scratch);
  auto* row_sums = reinterpret_cast<int32_t*>(rows + sizes.rows * stride);
  device.ParallelRanges(
      sizes.rows, DivideUp(kLeftBytesPerThread, stride), [&](size_t begin, size_t end) {
        for (size_t row = begin; row < end; ++row) {
          int8_t* to = rows + row * stride;
          const int64_t sum = routines.copy_row(a.data + row * sizes.depth, sizes.depth, flip, to);
          std::fill(to + sizes.depth, to + RoundUp(sizes.depth, 4), 0);
          row_sums[row] = static_cast<int32_t>(sum - static_cast<int64_t>(sizes.depth) * zero);
        }
      });

  const auto* packed = static_cast<const int32_t*>(operands.b);
  const int32_t lowered = packed[word_count() - 1];
  operands.a = rows;
  operands.a_stride = stride;
  operands.a_zero = zero;
  operands.row_sums = row_sums;
  operands.b_is_narrow = lowered >= 0;
  operands.b_lowered_by = std::max(lowered, 0);
  operands.column_sums = packed + sums_offset();
  plan.ForEachBlock(device,
                    [&](const GemmBlock& block) { routines.multiply(form_.set, operands, block); });
}

}  // namespace gs::cpu
