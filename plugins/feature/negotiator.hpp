// One host's tables, by backend. feature.h describes each call.
#pragma once

#include <memory>
#include <mutex>

#include "feature_table.hpp"

namespace gs::feature {

// Thread-safe.
class Negotiator {
 public:
  explicit Negotiator(Host host) : host_(host) {}

  void Init(const std::string& backend);

  // It never changes; a later Init makes another.
  std::shared_ptr<const FeatureTable> TableOf(const std::string& backend) const;

 private:
  struct Outcome {
    std::shared_ptr<const FeatureTable> table;
    Notes notes;
  };

  Outcome Negotiate(const std::string& backend) const;

  Host host_;
  mutable std::mutex mutex_;
  std::map<std::string, Outcome> outcomes_;
};

// Its self is a Negotiator.
extern const gs_negotiator kNegotiatorTable;

}  // namespace gs::feature
