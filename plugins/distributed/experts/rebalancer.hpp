// Follows the recent load, and moves experts when a plan gains enough. Rank 0 plans for all, so
// that they cannot come to differ.
#pragma once

#include <deque>
#include <future>
#include <span>
#include <string>

#include "experts/mover.hpp"
#include "experts/options.hpp"
#include "experts/proposal.hpp"
#include "gearshift/expert_parallel.h"

namespace gs::distributed {

// See gs_rebalance.
struct Rebalance {
  uint64_t after_requests = 0;
  Proposal::Figures figures;
  std::string skipped;
};

class Rebalancer {
 public:
  // Collective.
  Rebalancer(Feature<gs_planner> planner, GroupOptions options, gs::Communicator& ranks,
             std::span<MoeLayer> layers);

  // On rank 0.
  void Count(size_t layer, std::span<const uint32_t> counts);

  // Takes the requests of all ranks so far, and this rank's time in MoE nodes. Collective, and only
  // while no rank is in a request.
  void Meet(uint64_t requests, double moe_seconds);

  const std::deque<Rebalance>& history() const { return history_; }

  // Fills in all but the experts.
  void Describe(gs_arrangement& arrangement) const;

 private:
  // A proposal, and the processor's time that it took.
  using TimedProposal = std::pair<Proposal, double>;

  void MeetPeriodically(uint64_t requests);
  void MeetLive(uint64_t requests, double moe_seconds);
  bool HasProposal();
  size_t BytesForOnePause() const;
  void MoveSome(size_t most_bytes);
  PlanQuestion Question() const;
  void Announce(const Proposal& proposal, uint64_t requests);

  Feature<gs_planner> planner_;
  GroupOptions options_;
  gs::Communicator& ranks_;
  std::span<MoeLayer> layers_;
  LoadWindows windows_;
  Mover mover_;
  std::deque<Rebalance> history_;
  uint64_t requests_ = 0;  // At the last meeting.

  // The last rebalance that moved anything, or the one that is moving.
  Proposal::Figures latest_;
  double longest_pause_seconds_ = 0;
  uint64_t finished_ = 0;

  // For auto_rebalance.
  std::future<TimedProposal> planning_;
  double moe_seconds_ = 0;  // At the last meeting.
  double usual_moe_seconds_ = 0;
  double bytes_per_second_;
};

}  // namespace gs::distributed
