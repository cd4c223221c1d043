#include "models/catalogue.hpp"

#include <algorithm>

#include "http/refusal.hpp"
#include "tuning/tuner.hpp"

namespace gs::serve {

ServedModel& Catalogue::Find(std::string_view name) const {
  std::string names;
  for (const auto& model : models_) {
    if (model->name() == name) return *model;
    names += StrCat(names.empty() ? "'" : ", '", model->name(), "'");
  }
  constexpr size_t kLongestQuote = 200;
  throw Refusal(
      404, StrCat("there is no model '", name.substr(0, kLongestQuote), "'; served are ", names),
      "model_not_found", "model");
}

std::vector<prometheus::MetricFamily> Catalogue::CollectMetrics() const {
  for (const auto& model : models_) {
    if (!model->is_ready()) continue;
    model->UpdateMetrics();
    model->tuner().UpdateMetrics(model->Gears());
  }
  return registry_.Collect();
}

bool Catalogue::is_ready() const {
  return !is_draining_ && std::ranges::all_of(models_, &ServedModel::is_ready);
}

}  // namespace gs::serve
