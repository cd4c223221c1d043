// Dispatch order is fixed, so vector clocks can be kept here and cost a run nothing. The main
// stream needs no events of its own: what it has been given is done before anything else is
// dispatched.
#include "schedule/stream_plan.hpp"

#include <algorithm>
#include <map>
#include <numeric>

namespace gs::lowering {
namespace {

// For each stream, how many nodes of the dispatch order it is known to be past.
using Clock = std::vector<size_t>;

void Merge(const Clock& from, Clock& into) {
  std::ranges::transform(from, into, into.begin(), std::ranges::max);
}

class StreamPlanner {
 public:
  StreamPlanner(const Graph& graph, std::span<CompiledNode> nodes, const Devices& devices)
      : nodes_(nodes),
        devices_(devices),
        producers_(graph.Producers()),
        roots_(graph.values.size()),
        uses_(graph.values.size(), Clock(devices.stream_count())),
        known_(devices.stream_count(), Clock(devices.stream_count())),
        workspace_uses_(devices.stream_count()),
        dying_(nodes.size()) {
    FindUses(graph);
  }

  StreamPlan Plan() && {
    for (size_t i = 0; i < nodes_.size(); ++i) {
      if (!nodes_[i].Has(GS_OPERATOR_VIEW) && StreamOf(i) != kDefaultMainStreamId) {
        plan_.side_streams.insert(StreamOf(i));
      }
      WaitForWorkspace(i);
      WaitForInputs(i);
      HandOverPart(i);
      Clock& after = known_after_.emplace_back(known_[StreamOf(i)]);
      Merge(known_[kDefaultMainStreamId], after);
      after[StreamOf(i)] = i + 1;
      Release(i);
    }
    return std::move(plan_);
  }

 private:
  size_t StreamOf(size_t node) const { return nodes_[node].node->stream; }

  static bool ReadsElements(const CompiledNode& node) {
    return !node.Has(GS_OPERATOR_VIEW | GS_OPERATOR_SHAPE_ONLY);
  }

  // A view's uses count as those of its root, which owns the memory.
  void FindUses(const Graph& graph) {
    std::iota(roots_.begin(), roots_.end(), 0);
    std::vector<size_t> last_mentions(roots_.size());
    for (size_t i = 0; i < nodes_.size(); ++i) {
      const Node& node = *nodes_[i].node;
      if (nodes_[i].Has(GS_OPERATOR_VIEW)) roots_[node.outputs[0]] = roots_[node.inputs[0]];
      for (const ValueId id : Present(node.inputs)) {
        last_mentions[roots_[id]] = i;
        if (ReadsElements(nodes_[i])) uses_[roots_[id]][node.stream] = i + 1;
      }
      for (const ValueId id : Present(node.outputs)) last_mentions[roots_[id]] = i;
    }
    for (const ValueId id : graph.outputs) last_mentions[roots_[id]] = kNoNode;
    for (ValueId id = 0; id < roots_.size(); ++id) {
      const bool is_pooled = roots_[id] == id && producers_[id] != kNoNode;
      if (is_pooled && last_mentions[id] != kNoNode) dying_[last_mentions[id]].push_back(id);
    }
  }

  // True if what is dispatched to `stream` from now on starts after that many nodes of `other`.
  bool IsBehind(size_t stream, size_t other, size_t position) const {
    return other == stream || other == kDefaultMainStreamId ||
           std::max(known_[stream][other], known_[kDefaultMainStreamId][other]) >= position;
  }

  void Wait(size_t node, size_t stream, size_t producer) {
    const size_t source = StreamOf(producer);
    if (IsBehind(stream, source, producer + 1)) return;
    // One backend cannot queue a wait for another's event.
    if (devices_.PlacementOf(stream) != devices_.PlacementOf(source)) stream = kDefaultMainStreamId;
    const auto [event, is_new] = events_.emplace(producer, plan_.events.size());
    if (is_new) {
      plan_.events.push_back(source);
      nodes_[producer].after.push_back(
          {Signal::Action::kRecord, source, Signal::Kind::kEvent, event->second});
    }
    nodes_[node].before.push_back(
        {Signal::Action::kWait, stream, Signal::Kind::kEvent, event->second});
    Merge(known_after_[producer], known_[stream]);
  }

  void WaitForInputs(size_t i) {
    const CompiledNode& node = nodes_[i];
    // The latest producer first, since waiting for it may imply the others.
    std::set<std::pair<size_t, size_t>, std::greater<>> waits;
    for (size_t input = 0; input < node.node->inputs.size(); ++input) {
      const ValueId id = node.node->inputs[input];
      if (id == kNoValue || producers_[roots_[id]] == kNoNode) continue;
      if (node.NeedsRunTimeValue(input)) {
        Wait(i, kDefaultMainStreamId, producers_[roots_[id]]);
      } else if (ReadsElements(node)) {
        waits.emplace(producers_[roots_[id]], StreamOf(i));
      }
    }
    for (const auto& [producer, stream] : waits) Wait(i, stream, producer);
  }

  // Static models share one workspace, also with those in bodies, so they must not overlap.
  void WaitForWorkspace(size_t i) {
    const CompiledNode& node = nodes_[i];
    const bool begins_model =
        node.JoinsStaticModel() && (i == 0 || !nodes_[i - 1].JoinsStaticModel());
    if (begins_model || !node.node->bodies.empty()) {
      for (const size_t position : workspace_uses_) {
        if (position > 0) Wait(i, kDefaultMainStreamId, position - 1);
      }
    }
    if (node.JoinsStaticModel() && !node.Has(GS_OPERATOR_VIEW))
      workspace_uses_[StreamOf(i)] = i + 1;
  }

  void HandOverPart(size_t i) {
    CompiledNode& node = nodes_[i];
    for (const TaskDef& task : node.result.GetTaskDefs()) {
      if (task.stream == StreamOf(i)) continue;
      plan_.side_streams.insert(task.stream);
      if (StreamOf(i) != kDefaultMainStreamId) Notify(StreamOf(i), task.stream, node.before);
      Notify(task.stream, StreamOf(i), node.after);
    }
  }

  void Notify(size_t from, size_t to, std::vector<Signal>& signals) {
    const size_t id = plan_.notifies.size();
    plan_.notifies.push_back(from);
    signals.push_back({Signal::Action::kRecord, from, Signal::Kind::kNotify, id});
    signals.push_back({Signal::Action::kWait, to, Signal::Kind::kNotify, id});
  }

  bool IsReusable(ValueId id) const {
    const size_t owner = StreamOf(producers_[id]);
    return std::ranges::all_of(std::views::iota(size_t{0}, known_.size()), [&](size_t reader) {
      return IsBehind(owner, reader, uses_[id][reader]);
    });
  }

  void Release(size_t i) {
    // Only a wait can change what a stream knows.
    if (!nodes_[i].before.empty()) {
      std::erase_if(plan_.kept_to_end, [&](ValueId id) {
        if (IsReusable(id)) nodes_[i].keeps_alive.push_back(id);
        return IsReusable(id);
      });
    }
    for (const ValueId id : dying_[i]) {
      (IsReusable(id) ? nodes_[i].keeps_alive : plan_.kept_to_end).push_back(id);
    }
  }

  std::span<CompiledNode> nodes_;
  const Devices& devices_;
  std::vector<size_t> producers_;   // By value.
  std::vector<ValueId> roots_;      // By value.
  std::vector<Clock> uses_;         // By root: its last reader on each stream.
  std::vector<Clock> known_;        // By stream.
  std::vector<Clock> known_after_;  // By node.
  Clock workspace_uses_;
  std::vector<std::vector<ValueId>> dying_;  // By node.
  std::map<size_t, size_t> events_;          // By the node that records it.
  StreamPlan plan_;
};

}  // namespace

StreamPlan PlanStreams(const Graph& graph, std::span<CompiledNode> nodes, const Devices& devices) {
  return StreamPlanner(graph, nodes, devices).Plan();
}

}  // namespace gs::lowering
