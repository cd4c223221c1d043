// The metrics of one model.
#pragma once

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>

#include <string>
#include <utility>
#include <vector>

namespace gs::serve {

inline constexpr const char* kMetricPrefix = "gearshift:";
inline constexpr const char* kModelLabel = "model_name";

// Each name gets the prefix, and the label model_name. A metric lasts as long as the registry, and
// any thread may use it. Ask for it once, and keep the reference.
class ModelMetrics {
 public:
  ModelMetrics(prometheus::Registry& registry, std::string model)
      : registry_(registry), model_(std::move(model)) {}

  prometheus::Counter& Counter(const std::string& name, const std::string& help,
                               prometheus::Labels labels = {}) const;
  prometheus::Gauge& Gauge(const std::string& name, const std::string& help,
                           prometheus::Labels labels = {}) const;
  prometheus::Histogram& Histogram(const std::string& name, const std::string& help,
                                   const std::vector<double>& bounds) const;

 private:
  prometheus::Registry& registry_;
  std::string model_;
};

// 1, 2, 5, 10, 20, ... times first, up to last.
std::vector<double> RoundBounds(double first, double last);

}  // namespace gs::serve
