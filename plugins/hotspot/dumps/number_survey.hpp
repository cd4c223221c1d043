// Tells load from the other numbers that people keep in arrays of the same shape.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "dumps/dense_layers.hpp"

namespace gs::hotspot {

// An axis that is longer than this holds no layers.
inline constexpr size_t kMostUsualLayers = 128;

// Every token passes each MoE layer, so the layers of true load add up alike.
bool AreSumsAlike(double a, double b);

class NumberSurvey {
 public:
  NumberSurvey(const ExpertWindows& windows, const LoadSink& sink);

  // Whether most neighbouring rows do.
  bool rows_add_up_alike() const { return 2 * alike_neighbours_ > neighbours_; }

  // Whether the rows are, beyond doubt, the experts that tokens chose.
  bool HoldsChosenIds() const;

  // Why the numbers seem to be no load, with what to do about it. Empty if nothing says so.
  std::string Doubt() const;

 private:
  void AddMatrix(std::span<const double> matrix);
  void AddIds(std::span<const double> row, size_t& distinct_in_matrix);

  // How many pairs within a row would be equal by chance, if nearly none is; otherwise 0.
  double MissingRepeats() const;
  bool HasAxisOfTokens() const;
  bool HoldsPlacement() const;
  bool HoldsMask() const;
  bool HoldsReplicaCounts() const;

  size_t layers_;
  size_t columns_;
  bool has_windows_;
  std::vector<double> sums_;  // Over the windows.
  size_t neighbours_ = 0;
  size_t alike_neighbours_ = 0;
  double largest_row_sum_ = 0;

  // The rest covers the rows that hold more than one value, while all are small whole numbers.
  struct Value {
    size_t count = 0;
    size_t last_row = 0;
    size_t last_matrix = 0;
  };
  bool could_be_ids_ = true;
  std::vector<Value> values_;  // From 0 to the highest.
  size_t matrices_ = 0;
  size_t rows_ = 0;
  size_t irregular_rows_ = 0;  // Those that do not go in equal steps.
  size_t rows_with_repeats_ = 0;
  size_t fewest_distinct_in_row_ = SIZE_MAX;
  size_t fewest_distinct_in_matrix_ = SIZE_MAX;
};

}  // namespace gs::hotspot
