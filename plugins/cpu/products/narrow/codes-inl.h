// Most of a format of codes that come with their scales and zero points apart, as ONNX has them.
// A group is one 32-bit word of each column. Scales and zero points have a row of the panel for
// each block.
#if defined(GEARSHIFT_CPU_CODES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GEARSHIFT_CPU_CODES_INL_H
#undef GEARSHIFT_CPU_CODES_INL_H
#else
#define GEARSHIFT_CPU_CODES_INL_H
#endif

#include "products/narrow/panel-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gs::cpu::HWY_NAMESPACE {

struct WordPanel : PackedPanel {
  WordPanel(const void* elements, size_t column, size_t words)
      : PackedPanel(elements, column, words * sizeof(int32_t), words) {}

  HWY_INLINE Words Load(size_t group, size_t vector) const {
    return hn::LoadU(
        kWords, reinterpret_cast<const int32_t*>(data) + group * kPanelColumns + vector * kLanes);
  }
};

template <size_t kBits>
class ScaledCodes : public WordPanel {
 public:
  struct Scaling {
    Floats scales;
    Floats zeros;
    Floats offsets;  // Their product. Each loop reads two of the three.
  };

  static constexpr size_t kCodeBits = kBits;
  static constexpr size_t kGroupSteps = 32 / kBits;

  static size_t BytesPerColumn(const WeightForm& form, WeightPart part) {
    if (part == kWeightElements) return form.groups() * sizeof(uint32_t);
    return form.blocks() * (IsCodes(form, part) ? 1 : sizeof(float));
  }

  // A word's first step is in its lowest bits.
  static void Pack(const WeightForm& form, WeightPart part, const StoredPanel& from, void* to) {
    if (part == kWeightElements) return PackWords(form.set, from, static_cast<uint32_t*>(to));
    if (!IsCodes(form, part)) return PackValues(from, 0, static_cast<float*>(to));
    PackValues(from, IsSignedCode(from.type) ? form.fixed_zero : 0, static_cast<uint8_t*>(to));
  }

  ScaledCodes(const WeightForm& form, const PackedParts& b, size_t column)
      : WordPanel(b[kWeightElements], column, DivideUp(form.depth, kGroupSteps)),
        scales_(static_cast<const float*>(b[kWeightScales])),
        zeros_(b[kWeightZeros]),
        blocks_(DivideUp(groups, form.block_groups)),
        first_(column * blocks_),
        zero_points_(form.zero_points),
        fixed_zero_(form.fixed_zero) {}

  HWY_INLINE Scaling ScalingOf(size_t block, size_t vector) const {
    const size_t index = first_ + block * kPanelColumns + vector * kLanes;
    __builtin_prefetch(scales_ + index + blocks_ * kPanelColumns, /*rw=*/0, /*locality=*/2);
    const Floats scales = LoadFloats(scales_ + index);
    const Floats zeros = ZerosAt(index);
    return {scales, zeros, hn::Mul(zeros, scales)};
  }

  static HWY_INLINE Floats AddBlock(Floats total, Words dots, const Scaling& scaling,
                                    const RoundedRows::BlockSummary& a) {
    const Floats sum =
        hn::NegMulAdd(scaling.zeros, Splat(a.code_sum), hn::ConvertTo(kFloats, dots));
    return hn::MulAdd(sum, hn::Mul(scaling.scales, Splat(a.scale)), total);
  }

 protected:
  static HWY_INLINE Floats WeightsOf(Floats codes, const Scaling& scaling) {
    return hn::MulSub(codes, scaling.scales, scaling.offsets);
  }

 private:
  static bool IsCodes(const WeightForm& form, WeightPart part) {
    return part == kWeightZeros && form.zero_points == ZeroPoints::kCodes;
  }

  static void PackWords(InstructionSet set, StoredPanel from, uint32_t* to) {
    const uint32_t sign = IsSignedCode(from.type) ? 1U << (kBits - 1) : 0;
    if (sign == 0 && from.row_stride == 1 && from.column_stride >= from.rows &&
        from.column_stride % kGroupSteps == 0 && from.first % kGroupSteps == 0) {
      // The model's words are ours already, and only need transposing.
      const MatrixView words{static_cast<const float*>(from.data) + from.first / kGroupSteps, 1,
                             from.column_stride / kGroupSteps};
      return GemmRoutinesFor(set).copy(words, DivideUp(from.rows, kGroupSteps), from.columns,
                                       reinterpret_cast<float*>(to), kPanelColumns);
    }
    for (size_t row = 0; row < from.rows; ++row) {
      uint32_t* words = to + row / kGroupSteps * kPanelColumns;
      const size_t shift = row % kGroupSteps * kBits;
      for (size_t column = 0; column < from.columns; ++column) {
        words[column] |= (CodeAt<kBits>(from.data, from.IndexOf(row, column)) ^ sign) << shift;
      }
    }
  }

  template <typename T>
  static void PackValues(StoredPanel from, float offset, T* to) {
    std::array<float, kPanelColumns> values{};
    for (size_t row = 0; row < from.rows; ++row, to += kPanelColumns) {
      ReadRow(from, row, from.columns, values.data());
      for (size_t i = 0; i < from.columns; ++i) to[i] = static_cast<T>(values[i] + offset);
    }
  }

  HWY_INLINE Floats ZerosAt(size_t index) const {
    if (zero_points_ == ZeroPoints::kFixed) return Splat(fixed_zero_);
    if (zero_points_ == ZeroPoints::kFloats) {
      return LoadFloats(static_cast<const float*>(zeros_) + index);
    }
    const auto codes =
        hn::LoadU(hn::Rebind<uint8_t, FloatTag>(), static_cast<const uint8_t*>(zeros_) + index);
    return hn::ConvertTo(kFloats, hn::PromoteTo(kWords, codes));
  }

  const float* scales_;
  const void* zeros_;
  size_t blocks_;
  size_t first_;
  ZeroPoints zero_points_;
  float fixed_zero_;
};

}  // namespace gs::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
