#include "weights/narrowing.hpp"

#include "weights/quantise.hpp"
#include "weights/random.hpp"

namespace gs::checkpoint {
namespace {

class Quantised final : public PiecewiseRecipe {
 public:
  Quantised(Weight source, const BlockFormat& format)
      : PiecewiseRecipe(format, source->shape(), StrCat(format.name, '(', source->identity(), ')')),
        source_(std::move(source)) {}

 private:
  void ReadPiece(size_t first, size_t count, std::byte* out) const override {
    constexpr size_t kEnoughToNameIt = 100;
    const auto values = ReadFloats(*source_, first, count);
    WithContext([&] { Quantise(format(), {values.get(), count * depth()}, out); },
                std::string_view(source_->identity()).substr(0, kEnoughToNameIt));
  }

  Weight source_;
};

// Half of the layers: the first and last eighths, and every third of the rest.
bool IsSensitiveLayer(const MatrixUse& use) {
  const int64_t first = use.layer_count / 8;
  return use.layer < first || use.layer >= use.layer_count * 7 / 8 || (use.layer - first) % 3 == 2;
}

BlockType FourBitChoice(const MatrixUse& use) {
  using Role = MatrixUse::Role;
  switch (use.role) {
    case Role::kHead: return BlockType::kQ6_K;
    case Role::kQueryKeyValue: return BlockType::kQ5_K;
    case Role::kValue:
    case Role::kDown: return IsSensitiveLayer(use) ? BlockType::kQ6_K : BlockType::kQ4_K;
    default: return BlockType::kQ4_K;
  }
}

BlockFormat ChooseFormat(size_t depth, Narrowing narrowing, const MatrixUse& use) {
  const BlockFormat& wanted =
      FormatOf(narrowing == Narrowing::kQ8 ? BlockType::kQ8_0 : FourBitChoice(use));
  if (depth % wanted.weights == 0) return wanted;
  // Small blocks have no offsets, and need another bit to be as exact.
  return FormatOf(wanted.type == BlockType::kQ6_K || wanted.type == BlockType::kQ8_0
                      ? BlockType::kQ8_0
                      : BlockType::kQ5_0);
}

}  // namespace

Weight Narrowed(const Weight& weight, Narrowing narrowing, const MatrixUse& use) {
  constexpr size_t kFewestRows = 16;
  if (narrowing == Narrowing::kStored || use.role == MatrixUse::Role::kExact ||
      weight->format().is_quantised() || weight->row_count() < kFewestRows) {
    return weight;
  }
  const BlockFormat format = ChooseFormat(weight->depth(), narrowing, use);
  if (weight->depth() % format.weights != 0) return weight;
  if (weight->is_random()) return RandomWeight(format, weight->shape(), weight->identity());
  return std::make_shared<Quantised>(weight, format);
}

}  // namespace gs::checkpoint
