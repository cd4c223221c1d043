// Chooses each run's path, and counts the choices.
#pragma once

#include <atomic>
#include <mutex>
#include <span>
#include <vector>

#include "added_gears.hpp"
#include "gearshift/cpp/fork_safety.hpp"
#include "gearshift/cpp/hybrid.hpp"
#include "options/shape_plan.hpp"
#include "shape_table.hpp"

namespace gs::hybrid {

// Thread-safe. Only a refusal allocates, and only a miss takes a lock.
class Router {
 public:
  // The signature must outlive the router.
  Router(const gs_signature& signature, const ShapePlan& plan, size_t state_count);

  // Checks the defaults that a run feeds, and leaves them out: they have no say in its path.
  std::span<const gs_tensor> WithoutDefaults(std::span<const gs_tensor> given) const;

  // Refuses inputs that the model itself would not take.
  void CheckInputs(std::span<const gs_tensor> inputs) const;

  // Also refuses those beyond the options' limits. Tells whether the options gave them a gear.
  bool HasGear(std::span<const gs_tensor> inputs) const;

  gs_route Route(std::span<const gs_tensor> inputs);
  gs_route Route(std::span<const gs_tensor> inputs, const AddedGear& gear);

  const gs_graph_info& info() const { return info_; }

  // Fills in the hits and the misses.
  void ReadCounts(GraphStatistics& statistics) const;

 private:
  static constexpr size_t kListedMisses = 64;

  void CheckLimits(std::span<const gs_tensor> inputs) const;
  void CountMiss(std::span<const gs_tensor> inputs);
  [[noreturn]] void RefuseMiss(std::span<const gs_tensor> inputs) const;

  const gs_signature& signature_;
  std::vector<std::optional<Extents>> limits_;
  std::string_view limit_option_;
  const ShapeTable gears_;
  const gs_graph_info info_;
  std::vector<std::atomic<uint64_t>> gear_hits_;
  std::atomic<uint64_t> added_gear_runs_ = 0;

  mutable ForkSafeMutex miss_mutex_;  // Guards all below.
  ShapeTable misses_;
  std::array<uint64_t, kListedMisses> miss_counts_{};
  uint64_t unlisted_misses_ = 0;
  uint64_t dynamic_runs_ = 0;
};

}  // namespace gs::hybrid
