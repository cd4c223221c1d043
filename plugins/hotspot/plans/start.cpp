#include "plans/start.hpp"

#include <algorithm>

#include "plans/placement_fit.hpp"
#include "plans/plan_shape.hpp"

namespace gs::hotspot {
namespace {

// The first placement imported with a workload that can be the start of this plan.
std::optional<Placement> FindStoredStart(const Host& host, const Workloads& workloads,
                                         const PlanRequest& request) {
  const LoadShape& shape = workloads.shape();
  for (const Workload& workload : workloads.all()) {
    if (!workload.dataset.placement) continue;
    PlanRequest from_stored = request;
    from_stored.current = workload.dataset.PlacementInForce();
    const OwnedStatus misfit(
        Guard([&] { RequirePlannable(shape.layers, shape.experts, from_stored); }));
    if (misfit == nullptr) return from_stored.current;
    host.Log(GS_LOG_WARNING, workload.name, ": not starting from its placement: ", misfit->message);
  }
  return std::nullopt;
}

}  // namespace

Start FindStart(const StepCall& call, const Workloads& workloads, const PlanRequest& request) {
  const LoadShape& shape = workloads.shape();
  if (call.Has("from")) {
    const std::string path = call.Text("from");
    Placement placement = ReadPlacementFor(call.host(), path, shape, request.ranks);
    Require(placement.slots == request.slots, path, ": it has ", placement.slots,
            " slots on each rank, but --slots is ", request.slots);
    return {std::move(placement), path};
  }
  if (std::optional<Placement> stored = FindStoredStart(call.host(), workloads, request)) {
    return {std::move(*stored), "stored"};
  }
  return {ContiguousPlacement(shape.layers, shape.experts, request.ranks, request.slots),
          "contiguous"};
}

void AlignStart(const StepCall& call, const LoadShape& shape, Placement& start) {
  start.layers = shape.layers;
  start.experts.resize(shape.layers * start.ranks * start.slots);
  if (!shape.numbering.numbers.empty() || start.numbering.numbers.empty()) {
    start.numbering = shape.numbering;
  } else {
    start.numbering.numbers.resize(shape.layers);
  }
  start.shared_ranks = call.Has("shared_ranks") ? static_cast<size_t>(call.Integer("shared_ranks"))
                                                : std::max(start.shared_ranks, shape.shared_ranks);
}

}  // namespace gs::hotspot
