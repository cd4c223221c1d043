// Load that comes piece by piece: single counts, or the experts that single tokens chose.
#include "dumps/sparse_load.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <utility>

#include "arrays/counts.hpp"
#include "arrays/expert_windows.hpp"
#include "dumps/recorded_placement.hpp"

namespace gs::hotspot {
namespace {

constexpr size_t kMaxHeldCells = size_t{1} << 25;
constexpr size_t kCellsOfEmptyRow = 8;  // What a row costs, however few experts it has.

void RequireCellsWithinLimit(size_t layers, size_t experts) {
  Require(layers * experts <= GS_MAX_LOAD_CELLS, "layers times experts may be at most ",
          GS_MAX_LOAD_CELLS);
}

}  // namespace

bool SparseLoad::Add(uint32_t layer, size_t expert, double count, size_t window) {
  Require(layer <= kHighestId && expert <= kHighestId,
          "layers and experts are numbered below 65536");
  Layer& held = layers_[layer];
  named_experts_ = std::max(named_experts_, expert + 1);
  named_windows_ = std::max(named_windows_, window + 1);
  if (count == 0) named_as_idle_ = std::max(named_as_idle_, expert + 1);
  has_load_ = has_load_ || count > 0;
  RequireCellsWithinLimit(layers_.size(), named_experts_);
  while (IsTooLarge()) JoinWindowsInPairs();

  if (expert >= held.is_listed.size()) held.is_listed.resize(expert + 1);
  held.is_listed[expert] = true;
  if (window / joined_ >= held.windows.size()) held.windows.resize(window / joined_ + 1);
  std::vector<double>& row = held.windows[window / joined_];
  if (expert >= row.size()) row.resize(named_experts_);
  Require(count <= static_cast<double>(kMaxCount) - row[expert],
          "the counts add up to more than 2^53");
  return std::exchange(row[expert], row[expert] + count) > 0;
}

size_t SparseLoad::WindowOfNextToken(uint32_t layer) {
  const size_t length = source_.stated.window_tokens;
  return length == 0 ? 0 : layers_[layer].tokens++ / length;
}

void SparseLoad::AddToken(uint32_t layer, std::span<const double> ids) {
  if (std::ranges::count(ids, kNoExpert) == std::ssize(ids)) return;
  const size_t window = WindowOfNextToken(layer);
  for (const double id : ids) {
    if (id == kNoExpert) continue;
    Require(id == std::floor(id) && id <= kHighestId,
            "an expert's id is a whole number below 65536, not ", id);
    Add(layer, static_cast<size_t>(id), 1.0, window);
  }
}

void SparseLoad::SetLayerCount(size_t count) {
  Require(layer_count_ == 0 || layer_count_ == count, "it has ", count,
          " layers, but the routes before it have ", layer_count_);
  layer_count_ = count;
}

bool SparseLoad::IsTooLarge() const {
  const size_t cells = layers_.size() * std::max(named_experts_, kCellsOfEmptyRow);
  return named_windows_ > joined_ * (kMaxHeldCells / cells);
}

void SparseLoad::AddRow(std::span<const double> row, std::vector<double>& sums) {
  if (sums.size() < row.size()) sums.resize(row.size());
  std::transform(row.begin(), row.end(), sums.begin(), sums.begin(), std::plus());
}

void SparseLoad::JoinWindowsInPairs() {
  for (auto& [number, layer] : layers_) {
    std::vector<std::vector<double>> pairs((layer.windows.size() + 1) / 2);
    for (size_t i = 0; i < layer.windows.size(); ++i) AddRow(layer.windows[i], pairs[i / 2]);
    layer.windows = std::move(pairs);
  }
  joined_ *= 2;
}

// A few tokens left over would make a window of noise.
void SparseLoad::JoinShortLastWindow() {
  const size_t length = source_.stated.window_tokens * joined_;
  size_t tokens = 0;
  for (const auto& [number, layer] : layers_) tokens = std::max(tokens, layer.tokens);
  if (tokens <= length || tokens % length == 0 || 2 * (tokens % length) >= length) return;
  const size_t whole = tokens / length;
  for (auto& [number, layer] : layers_) {
    if (layer.windows.size() <= whole) continue;
    AddRow(layer.windows[whole], layer.windows[whole - 1]);
    layer.windows.pop_back();
  }
}

size_t SparseLoad::CountExperts() const {
  if (const size_t stated = source_.stated.experts; stated != 0) {
    Require(named_experts_ <= stated, "it names expert ", named_experts_ - 1, ", but --experts is ",
            stated);
    return stated;
  }
  if (std::has_single_bit(named_experts_) || named_as_idle_ == named_experts_) {
    return named_experts_;
  }
  const bool is_complete = std::ranges::all_of(layers_, [&](const auto& layer) {
    return std::cmp_equal(std::ranges::count(layer.second.is_listed, true), named_experts_);
  });
  const bool is_one_short = named_experts_ >= 7 && std::has_single_bit(named_experts_ + 1);
  Require(named_experts_ % 4 == 0 || (is_complete && !is_one_short), "its highest expert is ",
          named_experts_ - 1,
          ", and later ones may have had no load; give their number with --experts");
  sink_.Warn(source_.path, ": taking ", named_experts_,
             " experts, from the highest id; --experts gives another number");
  return named_experts_;
}

LoadShape SparseLoad::ShapeWith(size_t columns) const {
  RequireCellsWithinLimit(layers_.size(), columns);
  LoadShape shape{.layers = layers_.size(), .columns = columns, .experts = columns};
  // An array that has load in every layer may have left the dense ones out.
  if (layers_.size() == layer_count_) return shape;
  for (const auto& [number, layer] : layers_) shape.numbering.numbers.push_back(number);
  shape.numbering.total = layer_count_;
  return shape;
}

void SparseLoad::SendWindows(size_t columns) {
  if (joined_ > 1) {
    sink_.Warn(source_.path, ": its ", named_windows_, " windows are too many to hold, so each ",
               joined_, " are added up into one");
  }
  JoinShortLastWindow();
  std::vector<double> counts(layers_.size() * columns);
  for (size_t window = 0; window * joined_ < named_windows_; ++window) {
    std::ranges::fill(counts, 0);
    double* row = counts.data();
    for (const auto& [number, layer] : layers_) {
      if (window < layer.windows.size()) std::ranges::copy(layer.windows[window], row);
      row += columns;
    }
    if (std::ranges::max(counts) > 0) sink_.AddWindow(counts);
    sink_.Progress(1);
  }
}

void SparseLoad::Send() {
  Require(has_load_, "it holds no count above zero");
  const size_t experts = CountExperts();
  sink_.BeginLoad(ShapeWith(experts));
  SendWindows(experts);
}

void SparseLoad::SendBySlot() {
  Require(has_load_, "it holds no count above zero");
  const std::string path = source_.stated.placement_path();
  Require(!path.empty(),
          "it counts slots, and does not tell which expert each held. Give the server's placement "
          "with --recorded-under FILE");
  const Placement placement = ReadRecordedPlacement(path).placement;
  const size_t slots = placement.ranks * placement.slots;
  Require(named_experts_ <= slots && 2 * named_experts_ > slots, "its highest slot is ",
          named_experts_ - 1, ", but ", path, " has ", slots,
          " in a layer. Slots must be numbered through all ranks");
  BeginLoadAsRecorded(ShapeWith(slots), source_.stated, sink_);
  SendWindows(slots);
}

}  // namespace gs::hotspot
