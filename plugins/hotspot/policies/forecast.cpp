#include "policies/forecast.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <span>

#include "policies/layer.hpp"

namespace gs::hotspot {
namespace {

// These are set by how DeepSeek-V3's routing differs between workloads.
// Whatever the loads show, an expert of average load is taken to drift by this share of it.
constexpr double kDrift = 0.1;
// Where n loads differ, the next differs in new ways too, by this much of their variance over n.
constexpr double kNovelty = 1.5;
// The variances of the causes that are expected but not seen, for each unit of that of the drift.
constexpr double kSharpening = 4;
constexpr double kSaturation = 16;
constexpr double kBlending = 9;
constexpr double kGrouping = 0.06;

constexpr size_t kMostSeenFactors = 12;

// A row for each load: how far each expert is from its mean, times the root of the load's weight.
// So the sum of the rows' outer products is the covariance.
class Deviations {
 public:
  Deviations(const Layer& layer, std::span<const double> means)
      : experts_(layer.experts), rows_(layer.load_count()), values_(rows_ * experts_) {
    const double floor = static_cast<double>(layer.ranks) / static_cast<double>(experts_) / 4;
    for (const double mean : means) attention_.push_back(1 / (mean + floor));
    for (size_t row = 0; row < rows_; ++row) {
      const double scale = std::sqrt(layer.weights[row]);
      for (size_t expert = 0; expert < experts_; ++expert) {
        Row(row)[expert] = scale * (layer.load(expert, row) - means[expert]);
      }
    }
  }

  std::vector<double> Variances() {
    std::vector<double> variances(experts_);
    for (size_t row = 0; row < rows_; ++row) {
      for (size_t expert = 0; const double value : Row(row)) variances[expert++] += value * value;
    }
    return variances;
  }

  // Finds the strongest common movement by power iteration, and takes it out. The factor and what
  // is left add up to the same covariance as before, however far the iteration has come.
  std::vector<double> TakeFactor() {
    constexpr int kRounds = 3;
    std::vector<double> scores(rows_);
    for (size_t row = 0; row < rows_; ++row) scores[row] = Likeness(Row(row), Row(row));
    const std::span start = Row(std::ranges::max_element(scores) - scores.begin());
    std::vector<double> factor(start.begin(), start.end());
    for (int round = 0; round < kRounds; ++round) {
      for (size_t row = 0; row < rows_; ++row) scores[row] = Likeness(Row(row), factor);
      const double length =
          std::sqrt(std::inner_product(scores.begin(), scores.end(), scores.begin(), 0.0));
      std::ranges::fill(factor, 0);
      if (length < kLoadNoise * kLoadNoise) return factor;
      for (size_t row = 0; row < rows_; ++row) AddTo(factor, scores[row] /= length, Row(row));
    }
    for (size_t row = 0; row < rows_; ++row) AddTo(Row(row), -scores[row], factor);
    return factor;
  }

 private:
  std::span<double> Row(size_t row) { return std::span(values_).subspan(row * experts_, experts_); }

  double Likeness(std::span<const double> a, std::span<const double> b) const {
    double sum = 0;
    for (size_t i = 0; i < experts_; ++i) sum += a[i] * b[i] * attention_[i];
    return sum;
  }

  static void AddTo(std::span<double> sum, double scale, std::span<const double> values) {
    for (size_t i = 0; i < sum.size(); ++i) sum[i] += scale * values[i];
  }

  size_t experts_;
  size_t rows_;
  std::vector<double> values_;
  std::vector<double> attention_;  // Less for hot experts, or each would be a factor of its own.
};

double SumOf(std::span<const double> values) {
  return std::accumulate(values.begin(), values.end(), 0.0);
}

double Dot(std::span<const double> a, std::span<const double> b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

class Forecaster {
 public:
  explicit Forecaster(const gs_layer_problem& problem)
      : layer_(Layer::From(problem, problem.load_count)),
        means_(layer_.Averaged().loads),
        average_(SumOf(means_) / static_cast<double>(layer_.experts)),
        samples_(1 / Dot(layer_.weights, layer_.weights)),
        widening_((samples_ + 1) / std::max(samples_ - 1, 1.0)),
        forecast_{std::vector<Moments>(layer_.experts)} {}

  Forecast Run() && {
    Deviations deviations(layer_, means_);
    const double variance = SumOf(deviations.Variances());
    while (causes_ < std::min(kMostSeenFactors, layer_.load_count() - 1)) {
      AddCause(deviations.TakeFactor(), 1, widening_);
    }
    const std::vector<double> rest = deviations.Variances();

    // Each expert's variance under a drift of 1, which grows as its mean to the power of 1.5.
    std::vector<double> exposures = means_;
    for (double& exposure : exposures) exposure *= std::sqrt(exposure * average_);
    const double drift =
        kDrift * kDrift + kNovelty * widening_ * variance / SumOf(exposures) / samples_;
    for (size_t expert = 0; expert < layer_.experts; ++expert) {
      Moments& moments = forecast_.experts[expert];
      moments.mean = static_cast<float>(means_[expert]);
      moments.seen_variance = static_cast<float>(rest[expert]);
      moments.later_variance =
          static_cast<float>(widening_ * rest[expert] + drift * exposures[expert]);
    }
    AddUnseenCauses(exposures, drift);
    return std::move(forecast_);
  }

 private:
  // A few loads leave most ways of changing unseen. Ranks can be made proof against some likely
  // ones at almost no cost, and those take the factors that are left.
  void AddUnseenCauses(std::span<const double> exposures, double drift) {
    // Hot experts get hotter, and cold ones colder.
    AddCause(Centred([&](size_t expert) { return means_[expert]; }), 0, kSharpening * drift);

    // The next load is not quite a linear mix of those seen.
    constexpr size_t kFewLoads = 4;
    const size_t loads = layer_.load_count();
    for (size_t i = 0; i < loads && loads <= kFewLoads; ++i) {
      const auto saturated = [&](size_t expert) {
        return average_ * layer_.load(expert, i) / (layer_.load(expert, i) + average_);
      };
      AddCause(Centred(saturated), 0, kSaturation * drift);
      if (loads == 1) break;
      const auto blend = [&](size_t expert) {
        const double other = layer_.load(expert, (i + 1) % loads);
        return std::sqrt(layer_.load(expert, i) * other) - (layer_.load(expert, i) + other) / 2;
      };
      AddCause(Centred(blend), 0, kBlending * drift);
    }

    // Routers that choose groups first, commonly among eight, make neighbours rise together.
    constexpr size_t kUsualGroups = 8;
    for (size_t group = 0; group < kUsualGroups; ++group) {
      const auto member = [&](size_t expert) {
        return expert * kUsualGroups / layer_.experts == group ? std::sqrt(exposures[expert]) : 0;
      };
      AddCause(Centred(member), 0, kGrouping * drift);
    }
  }

  // What one expert gains, others lose.
  std::vector<double> Centred(const std::function<double(size_t)>& rise_of) const {
    std::vector<double> rises(layer_.experts);
    for (size_t expert = 0; expert < layer_.experts; ++expert) rises[expert] = rise_of(expert);
    const double mean = SumOf(rises) / static_cast<double>(layer_.experts);
    for (double& rise : rises) rise -= mean;
    return rises;
  }

  void AddCause(std::span<const double> rises, double seen_variance, double later_variance) {
    if (causes_ == Moments::kFactors) return;
    for (size_t expert = 0; expert < layer_.experts; ++expert) {
      forecast_.experts[expert].factors[causes_] = static_cast<float>(rises[expert]);
    }
    forecast_.seen_causes[causes_] = static_cast<float>(seen_variance);
    forecast_.later_causes[causes_++] = static_cast<float>(later_variance);
  }

  Layer layer_;
  std::vector<double> means_;
  double average_;   // Of the experts' loads.
  double samples_;   // As many loads of equal weight would tell as much.
  double widening_;  // A new load lies this much further from the mean than those that made it.
  Forecast forecast_;
  size_t causes_ = 0;
};

}  // namespace

Forecast Forecast::From(const gs_layer_problem& problem) { return Forecaster(problem).Run(); }

}  // namespace gs::hotspot
