#include "plans/plan_shape.hpp"

namespace gs::hotspot {
namespace {

constexpr size_t kMostPlannedRanks = 4096;
constexpr size_t kMostPlannedSlots = 65536;  // In one layer.

void RequireSaneSize(size_t layers, size_t ranks, size_t slots) {
  Require(ranks > 0 && slots > 0, "a plan needs ranks and slots, but there are ", ranks,
          " ranks of ", slots, " slots");
  Require(ranks <= kMostPlannedRanks, ranks, " ranks are more than the limit of ",
          kMostPlannedRanks);
  Require(slots <= kMostPlannedSlots / ranks, ranks, " ranks x ", slots,
          " slots are more than the limit of ", kMostPlannedSlots, " slots in a layer");
  Require(layers <= GS_MAX_LOAD_CELLS / (ranks * slots), layers, " layers of ", ranks * slots,
          " slots are more than the limit of ", GS_MAX_LOAD_CELLS, " slots in all");
}

}  // namespace

void RequirePlannable(size_t layers, size_t experts, const PlanRequest& request) {
  const size_t ranks = request.ranks;
  const size_t slots = request.slots;
  RequireSaneSize(layers, ranks, slots);
  Require(ranks * slots >= experts, ranks, " ranks x ", slots, " slots = ", ranks * slots,
          " cannot hold ", experts, " experts; ", ranks, " ranks need at least ",
          (experts + ranks - 1) / ranks, " slots each");
  Require(slots <= experts, slots, " slots on a rank are more than the ", experts,
          " experts, and no rank may hold one twice; slots are counted per rank");

  Require(request.nodes > 0 && ranks % request.nodes == 0, ranks, " ranks do not divide into ",
          request.nodes, " equal nodes");
  Require(request.groups > 0 && experts % request.groups == 0, experts,
          " experts do not divide into ", request.groups, " equal groups");
  if (KeepsGroups(request)) {
    Require(slots <= experts / request.nodes, slots, " slots on a rank are more than the ",
            experts / request.nodes, " experts that each of ", request.nodes,
            " nodes holds, and no rank may hold one twice");
  }

  if (const std::optional<Placement>& current = request.current) {
    Require(current->ranks == ranks && current->slots == slots, "the current placement has ",
            current->ranks, " ranks x ", current->slots, " slots, but the plan is for ", ranks,
            " x ", slots);
    RequireFit(*current, layers, experts);
  }
}

void RequireNodesWithGroups(const StepCall& call) {
  const int64_t groups = call.Integer("groups");
  Require(call.Has("nodes") || groups <= 1, "--groups ", groups,
          " needs --nodes, the number of nodes that share the groups");
}

}  // namespace gs::hotspot
