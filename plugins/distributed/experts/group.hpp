// One model's experts on the ranks of a job. expert_parallel.h describes each call.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "experts/rebalancer.hpp"
#include "experts/rounds.hpp"
#include "experts/routing_log.hpp"
#include "gearshift/expert_parallel.h"

namespace gs::distributed {

class ExpertGroup {
 public:
  ExpertGroup(Host host, gs_options options);
  ~ExpertGroup();

  size_t rank() const { return ranks_.rank(); }
  size_t rank_count() const { return ranks_.rank_count(); }

  void Attach(gs_model_source& source);
  void Start(const gs_status* failure);
  bool Meet(uint32_t flags);
  std::vector<std::string> Gather(std::string_view text);
  [[noreturn]] void EndJob(int exit_status, std::string_view message) const;
  void ReportStatistics(const std::function<void(const gs_expert_statistics&)>& receive);
  const gs_arrangement& arrangement() const { return arrangement_; }

  // For the kernel. choices has room for k of each token.
  void AddLayer(const Launch& launch);
  void RunLayer(const Launch& launch, std::span<gs_expert_choice> choices);

 private:
  enum class Stage { kCreated, kAttached, kRefused, kAtMeeting, kInRequest };

  // What each rank tells the others at a meeting.
  struct Arrival {
    gs_rank_statistics statistics;
    uint64_t flags;
  };

  std::vector<LayerPlacement> FirstPlacements() const;
  void RequireSameJob(std::span<const LayerPlacement> placements);
  uint64_t ShareArrivals(uint32_t flags);
  void ShareRouting();
  void ListExperts();

  // For work that the other ranks count on: after a failure in it, nothing else is tried.
  template <typename Work>
  void InStep(const Work& work);

  Host host_;
  GroupOptions options_;
  const gs_experts* backend_;
  Feature<gs_planner> planner_;
  gs::Communicator ranks_;

  std::mutex mutex_;  // Guards all below, and calls among the ranks.
  Stage stage_ = Stage::kCreated;
  OwnedStatus breakdown_;
  std::string model_path_;
  std::string fingerprint_;
  const gs_observer* observer_ = nullptr;
  gs_observer tracer_alone_{};    // For the model, since routing is told at the meetings.
  std::vector<MoeLayer> layers_;  // In the nodes' order.

  std::unique_ptr<ExpertRounds> rounds_;  // From the start on.
  std::optional<RoutingLog> routing_;     // Only if someone wants the counts.
  std::optional<Rebalancer> rebalancer_;
  gs_rank_statistics own_{.struct_size = sizeof(own_)};
  std::vector<gs_rank_statistics> statistics_;  // Of each rank, from the last meeting.
  gs_arrangement arrangement_{.struct_size = sizeof(gs_arrangement)};
  std::vector<int32_t> listed_experts_;  // Behind it.
};

}  // namespace gs::distributed
