// The models that a server offers, and the metrics of them all.
#pragma once

#include <atomic>
#include <memory>
#include <string_view>
#include <vector>

#include "models/served_model.hpp"

namespace gs::serve {

// Filled before the server listens. After that any thread may read it.
class Catalogue {
 public:
  void Add(std::unique_ptr<ServedModel> model) { models_.push_back(std::move(model)); }

  // In the user's order.
  const std::vector<std::unique_ptr<ServedModel>>& models() const { return models_; }

  // Throws 404, with the names that there are.
  ServedModel& Find(std::string_view name) const;

  prometheus::Registry& registry() { return registry_; }

  // Of the whole registry, after each ready model's UpdateMetrics. On the network's thread.
  std::vector<prometheus::MetricFamily> CollectMetrics() const;

  // All are loaded, and requests are still taken.
  bool is_ready() const;

  bool is_draining() const { return is_draining_; }
  void BeginDrain() { is_draining_ = true; }

 private:
  prometheus::Registry registry_;
  std::vector<std::unique_ptr<ServedModel>> models_;
  std::atomic<bool> is_draining_ = false;
};

}  // namespace gs::serve
