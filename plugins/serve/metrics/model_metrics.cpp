#include "metrics/model_metrics.hpp"

#include <cmath>

namespace gs::serve {

prometheus::Counter& ModelMetrics::Counter(const std::string& name, const std::string& help,
                                           prometheus::Labels labels) const {
  labels.emplace(kModelLabel, model_);
  return prometheus::BuildCounter()
      .Name(kMetricPrefix + name)
      .Help(help)
      .Register(registry_)
      .Add(labels);
}

prometheus::Gauge& ModelMetrics::Gauge(const std::string& name, const std::string& help,
                                       prometheus::Labels labels) const {
  labels.emplace(kModelLabel, model_);
  return prometheus::BuildGauge()
      .Name(kMetricPrefix + name)
      .Help(help)
      .Register(registry_)
      .Add(labels);
}

prometheus::Histogram& ModelMetrics::Histogram(const std::string& name, const std::string& help,
                                               const std::vector<double>& bounds) const {
  return prometheus::BuildHistogram()
      .Name(kMetricPrefix + name)
      .Help(help)
      .Register(registry_)
      .Add({{kModelLabel, model_}}, bounds);
}

std::vector<double> RoundBounds(double first, double last) {
  std::vector<double> bounds;
  for (int power = 0;; ++power) {
    for (const int digit : {1, 2, 5}) {
      // A quotient is the nearest double to 0.005, and a product need not be.
      const double bound = digit * std::pow(10, power) / (1 / first);
      if (bound > last) return bounds;
      bounds.push_back(bound);
    }
  }
}

}  // namespace gs::serve
