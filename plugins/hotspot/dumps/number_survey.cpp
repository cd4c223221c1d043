// Tells load from the other numbers that people keep in arrays of the same shape.
#include "dumps/number_survey.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "dumps/odd_columns.hpp"

namespace gs::hotspot {
namespace {

constexpr double kHighestSurveyedId = 2047;
constexpr size_t kUsualTopK = 12;
constexpr size_t kLargestTopK = 32;

// Counts lack n repeats that chance would give them once in e^n tries.
constexpr double kCertainMissingRepeats = 20;
constexpr double kOddMissingRepeatsInArray = 3;
constexpr double kOddMissingRepeatsInTable = 8;

bool GoesInEqualSteps(std::span<const double> row) {
  return row.size() > 2 && std::ranges::adjacent_find(row, [&](double a, double b) {
                             return b - a != row[1] - row[0];
                           }) == row.end();
}

}  // namespace

bool AreSumsAlike(double a, double b) { return std::abs(a - b) <= 1e-4 * std::max(a, b); }

NumberSurvey::NumberSurvey(const ExpertWindows& windows, const LoadSink& sink)
    : layers_(windows.layers),
      columns_(windows.experts),
      has_windows_(windows.count > 1),
      sums_(layers_ * columns_) {
  windows.for_each([&](std::span<const double> matrix) {
    AddMatrix(matrix);
    sink.Progress(0);
  });
}

void NumberSurvey::AddMatrix(std::span<const double> matrix) {
  std::ranges::transform(sums_, matrix, sums_.begin(), std::plus());
  ++matrices_;
  size_t distinct = 0;
  double previous_sum = 0;
  for (size_t layer = 0; layer < layers_; ++layer) {
    const std::span<const double> row = matrix.subspan(layer * columns_, columns_);
    const double sum = std::reduce(row.begin(), row.end());
    if (sum == 0 || std::ranges::count(row, kNoExpert) > 0) continue;
    neighbours_ += previous_sum > 0 ? 1 : 0;
    alike_neighbours_ += AreSumsAlike(sum, previous_sum) ? 1 : 0;
    previous_sum = sum;
    largest_row_sum_ = std::max(largest_row_sum_, sum);
    // Arrays of ids are padded with rows of one value.
    const bool is_padding = columns_ > 1 && std::ranges::count(row, row[0]) == std::ssize(row);
    if (could_be_ids_ && !is_padding) AddIds(row, distinct);
  }
  if (distinct > 0) fewest_distinct_in_matrix_ = std::min(fewest_distinct_in_matrix_, distinct);
}

void NumberSurvey::AddIds(std::span<const double> row, size_t& distinct_in_matrix) {
  ++rows_;
  size_t distinct = 0;
  for (const double number : row) {
    could_be_ids_ = number <= kHighestSurveyedId && number == std::floor(number);
    if (!could_be_ids_) return;
    const auto id = static_cast<size_t>(number);
    if (id >= values_.size()) values_.resize(id + 1);
    Value& value = values_[id];
    distinct += value.last_row != rows_ ? 1 : 0;
    distinct_in_matrix += value.last_matrix != matrices_ ? 1 : 0;
    value = {value.count + 1, rows_, matrices_};
  }
  irregular_rows_ += GoesInEqualSteps(row) ? 0 : 1;
  rows_with_repeats_ += distinct < columns_ ? 1 : 0;
  fewest_distinct_in_row_ = std::min(fewest_distinct_in_row_, distinct);
}

double NumberSurvey::MissingRepeats() const {
  if (!could_be_ids_ || rows_ == 0 || rows_add_up_alike()) return 0;
  const size_t range = values_.size();
  const auto is_seen = [](const Value& value) { return value.count > 0; };
  const auto lowest = static_cast<size_t>(std::ranges::find_if(values_, is_seen) - values_.begin());
  const auto seen = static_cast<size_t>(std::ranges::count_if(values_, is_seen));
  const bool fill_their_range =
      8 * lowest <= range && 3 * seen >= std::min(range, rows_ * columns_);
  const double expected = static_cast<double>(irregular_rows_ * columns_ * (columns_ - 1)) /
                          static_cast<double>(2 * range);
  const bool lack_repeats = static_cast<double>(20 * rows_with_repeats_) <=
                            std::min(expected, static_cast<double>(rows_));
  return fill_their_range && lack_repeats ? expected : 0;
}

bool NumberSurvey::HoldsChosenIds() const {
  return has_windows_ && columns_ <= kLargestTopK && !HoldsPlacement() &&
         MissingRepeats() >= kCertainMissingRepeats;
}

// For ids that may repeat within a row: many rows, whose numbers span a usual count of experts.
bool NumberSurvey::HasAxisOfTokens() const {
  if (!could_be_ids_ || rows_ == 0 || rows_add_up_alike()) return false;
  if (columns_ == 1) return rows_ >= kLargestTopK;
  const bool is_long = has_windows_ ? std::max(matrices_, layers_) > kMostUsualLayers &&
                                          columns_ <= kUsualTopK && columns_ < values_.size()
                                    : layers_ > 2 * kMostUsualLayers;
  return is_long && values_.front().count > 0 && values_.size() % 4 == 0;
}

// As [layers, slots] or [layers, ranks, slots]. Small counts also take every value up to their
// highest, but many times over.
bool NumberSurvey::HoldsPlacement() const {
  const size_t experts = values_.size();
  if (!could_be_ids_ || experts < 4 || rows_ * columns_ < 8) return false;
  const size_t most_slots = (experts >= 8 ? 4 : 2) * experts;
  if (!has_windows_) return fewest_distinct_in_row_ == experts && columns_ <= most_slots;
  return experts >= 8 && fewest_distinct_in_matrix_ == experts && sums_.size() <= 2 * experts;
}

// One token's load is also zeros and ones, but has the same few in each layer.
bool NumberSurvey::HoldsMask() const {
  if (!could_be_ids_ || columns_ < 4 || (values_.size() != 2 && values_.size() != 256))
    return false;
  if (values_.front().count + values_.back().count != rows_ * columns_) return false;
  const size_t likely_top_k = std::clamp<size_t>(columns_ / (has_windows_ ? 4 : 8), 2, kUsualTopK);
  const bool is_one_token = values_.size() == 2 && (neighbours_ == 0 || rows_add_up_alike()) &&
                            largest_row_sum_ <= static_cast<double>(likely_top_k);
  return !is_one_token;
}

// Counts this small would leave many experts at 0.
bool NumberSurvey::HoldsReplicaCounts() const {
  return could_be_ids_ && rows_ > 1 && columns_ >= 16 && values_.front().count == 0 &&
         rows_add_up_alike() && largest_row_sum_ <= 1.5 * static_cast<double>(columns_);
}

std::string NumberSurvey::Doubt() const {
  if (HoldsPlacement()) {
    return StrCat("each layer holds every number from 0 to ", values_.size() - 1,
                  ", so this looks like a placement, which has no load");
  }
  if (HoldsMask()) {
    return StrCat("it holds only 0 and ", values_.size() - 1,
                  ", and not as one token's choices would, so this looks like a mask");
  }
  if (HoldsReplicaCounts()) {
    return "most of its numbers are 1 and none is 0, so they look like each expert's replicas";
  }
  const LoadTable table{sums_, layers_, columns_};
  std::string doubt = DescribeSteadyEdge(table);
  const double odd = has_windows_ ? kOddMissingRepeatsInArray : kOddMissingRepeatsInTable;
  const bool lacks_repeats = MissingRepeats() >= odd;
  if (doubt.empty() && !has_windows_) doubt = DescribeRowOfTotals(table);
  if (doubt.empty() && !has_windows_ && !rows_add_up_alike() && !lacks_repeats) {
    doubt = DescribeOtherLayout(table);
  }
  if (doubt.empty() && (lacks_repeats || HasAxisOfTokens())) {
    return "its rows do not add up alike, and its numbers look like ids. If they are "
           "the experts that tokens chose, give --contents ids-by-token for [tokens, layers, "
           "top_k], or ids-by-layer for [layers, tokens, top_k]";
  }
  return doubt;
}

}  // namespace gs::hotspot
