// Load that comes as single counts, each with its layer and expert.
#include "dumps/sparse_load.hpp"

#include <algorithm>
#include <bit>

#include "dumps/counts.hpp"

namespace gs::hotspot {

void SparseLoad::Add(uint32_t layer, size_t expert, double count) {
  double& sum = layers_[layer][expert];
  named_experts_ = std::max(named_experts_, expert + 1);
  Require(layers_.size() * named_experts_ <= GS_MAX_LOAD_CELLS,
          "layers times experts may be at most ", GS_MAX_LOAD_CELLS);
  Require(count <= static_cast<double>(kMaxCount) - sum, "the counts add up to more than 2^53");
  sum += count;
}

size_t SparseLoad::CountExperts(const LoadSource& source, const LoadSink& sink) const {
  Require(!layers_.empty(), "it holds no count above zero");
  if (const size_t stated = source.stated.experts; stated != 0) {
    Require(named_experts_ <= stated, "it names expert ", named_experts_ - 1, ", but --experts is ",
            stated);
    return stated;
  }
  if (std::has_single_bit(named_experts_)) return named_experts_;
  const bool is_complete = std::ranges::all_of(
      layers_, [&](const auto& layer) { return layer.second.size() == named_experts_; });
  const bool is_one_short = named_experts_ >= 7 && std::has_single_bit(named_experts_ + 1);
  const bool lists_zeros = std::ranges::any_of(layers_, [&](const auto& layer) {
    return layer.second.contains(named_experts_ - 1) && layer.second.at(named_experts_ - 1) == 0;
  });
  if (lists_zeros) return named_experts_;
  Require(named_experts_ % 4 == 0 || (is_complete && !is_one_short), "its highest expert is ",
          named_experts_ - 1,
          ", and later ones may have had no load; give their number with "
          "--experts");
  sink.Warn(source.path, ": taking ", named_experts_,
            " experts, from the highest id; --experts gives another number");
  return named_experts_;
}

std::vector<double> SparseLoad::Counts(size_t experts) const {
  Require(layers_.size() * experts <= GS_MAX_LOAD_CELLS, "layers times experts may be at most ",
          GS_MAX_LOAD_CELLS);
  std::vector<double> counts(layers_.size() * experts);
  size_t first = 0;
  for (const auto& [layer, row] : layers_) {
    for (const auto& [expert, count] : row) counts[first + expert] = count;
    first += experts;
  }
  return counts;
}

void SparseLoad::Send(const LoadSource& source, const LoadSink& sink) const {
  const size_t experts = CountExperts(source, sink);
  const std::vector<double> counts = Counts(experts);
  Require(std::ranges::any_of(counts, [](double count) { return count > 0; }),
          "it holds no count above zero");
  LoadShape shape{.layers = layers_.size(), .columns = experts, .experts = experts};
  for (const auto& [layer, row] : layers_) shape.numbering.numbers.push_back(layer);
  sink.BeginLoad(shape);
  sink.AddWindow(counts);
}

}  // namespace gs::hotspot
