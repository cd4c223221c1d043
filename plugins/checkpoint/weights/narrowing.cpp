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

using UseRole = MatrixUse::Role;

bool CanBeNarrowed(const Weight& weight, const MatrixUse& use) {
  constexpr size_t kFewestRows = 16;
  return use.role != UseRole::kExact && !weight->format().is_quantised() &&
         weight->row_count() >= kFewestRows &&
         weight->depth() % FormatOf(BlockType::kQ8_0).weights == 0;
}

Weight InFormat(const Weight& weight, BlockType type) {
  if (weight->is_random()) return RandomWeight(FormatOf(type), weight->shape(), weight->identity());
  return std::make_shared<Quantised>(weight, FormatOf(type));
}

struct Rung {
  size_t BytesOf(size_t weights) const { return FormatOf(type).BytesOf(weights); }

  BlockType type;
  double error;  // The mean square, as a share of Q4_K's.
};

// From the smallest format up.
std::span<const Rung> LadderFor(size_t depth) {
  static constexpr Rung kLargeBlocks[] = {
      {BlockType::kQ4_K, 1}, {BlockType::kQ5_K, 0.25}, {BlockType::kQ6_K, 0.06}};
  static constexpr Rung kSmallBlocks[] = {{BlockType::kQ5_0, 0.36}, {BlockType::kQ8_0, 0.01}};
  if (depth % FormatOf(BlockType::kQ4_K).weights == 0) return kLargeBlocks;
  return kSmallBlocks;
}

bool IsOuterLayer(const MatrixUse& use) {
  return use.layer < use.layer_count / 8 || use.layer >= use.layer_count * 7 / 8;
}

const Rung& RungInQ4KM(std::span<const Rung> ladder, const MatrixUse& use) {
  if (use.role == UseRole::kQueryKeyValue) return ladder[ladder.size() - 2];
  const bool is_favoured = IsOuterLayer(use) || (use.layer - use.layer_count / 8) % 3 == 2;
  return is_favoured && (use.role == UseRole::kValue || use.role == UseRole::kDown)
             ? ladder.back()
             : ladder.front();
}

// A matrix adds noise in proportion to its output, however many weights it has. So a bit buys the
// most in a small one, such as attention's beside many experts.
double ImportanceOf(const Weight& weight, const MatrixUse& use) {
  const double of_layer = IsOuterLayer(use) ? 1.5 : 1;
  switch (use.role) {
    case UseRole::kEmbedding: return 0;
    case UseRole::kQuery:
    case UseRole::kKey: return 0.75 * of_layer;
    case UseRole::kValue: return 2.5 * of_layer;
    case UseRole::kQueryKeyValue: return 4 * of_layer;
    case UseRole::kDown: return 1.5 * of_layer;
    case UseRole::kUp:
      return weight->shape().size() == 3 ? 2 * of_layer : of_layer;  // With the gate.
    default: return of_layer;
  }
}

}  // namespace

Weight InEightBits(const Weight& weight, const MatrixUse& use) {
  return CanBeNarrowed(weight, use) ? InFormat(weight, BlockType::kQ8_0) : weight;
}

FourBitPlan::Key FourBitPlan::KeyOf(const Weight& weight, const MatrixUse& use) {
  return {use.layer, use.role == UseRole::kKey ? UseRole::kQuery : use.role, weight->shape().size(),
          weight->depth()};
}

void FourBitPlan::Note(const Weight& weight, const MatrixUse& use) {
  if (!CanBeNarrowed(weight, use)) return;
  const std::span<const Rung> ladder = LadderFor(weight->depth());
  const size_t count = weight->row_count() * weight->depth();
  Group& group = groups_[KeyOf(weight, use)];
  group.depth = weight->depth();
  group.weights += count;
  group.importance += ImportanceOf(weight, use);
  if (use.role == UseRole::kHead) group.rung = ladder.size() - 1;
  spare_bytes_ += RungInQ4KM(ladder, use).BytesOf(count) - ladder.front().BytesOf(count);
}

void FourBitPlan::Decide() {
  struct Step {
    Group* group;
    size_t from_rung;
    size_t bytes;
  };
  std::multimap<double, Step, std::greater<>> by_worth;
  for (auto& [key, group] : groups_) {
    const std::span<const Rung> ladder = LadderFor(group.depth);
    for (size_t i = group.rung; i + 1 < ladder.size() && group.importance > 0; ++i) {
      const size_t bytes = ladder[i + 1].BytesOf(group.weights) - ladder[i].BytesOf(group.weights);
      const double gain = group.importance * (ladder[i].error - ladder[i + 1].error);
      by_worth.emplace(gain / static_cast<double>(bytes), Step{&group, i, bytes});
    }
  }
  for (const auto& [worth, step] : by_worth) {
    if (step.group->rung != step.from_rung || step.bytes > spare_bytes_) continue;
    spare_bytes_ -= step.bytes;
    ++step.group->rung;
  }
}

Weight FourBitPlan::Narrowed(const Weight& weight, const MatrixUse& use) const {
  const auto found = groups_.find(KeyOf(weight, use));
  if (found == groups_.end() || !CanBeNarrowed(weight, use)) return weight;
  return InFormat(weight, LadderFor(weight->depth())[found->second.rung].type);
}

}  // namespace gs::checkpoint
