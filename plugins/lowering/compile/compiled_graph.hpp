// An optimised graph with its kernels selected and its static regions compiled: lowering's input.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "compile/compiled_node.hpp"
#include "compile/static_model.hpp"
#include "schedule/stream_plan.hpp"

namespace gs::lowering {

// Consecutive nodes: either all static and compiled whole, or lowered one by one.
struct Region {
  std::span<const CompiledNode> nodes;
  std::optional<StaticModel> model;
};

// By the names of the nodes of a graph and of its bodies.
using SelectedTasks = std::unordered_map<std::string, std::vector<TaskDef>>;

class CompiledGraph {
 public:
  // A body runs on the CPU's main stream alone.
  enum class Role { kMain, kBody };

  // Schedules the nodes, and selects their kernels.
  CompiledGraph(std::string name, Graph graph, const Target& target, Role role = Role::kMain);
  // For a graph that went through all that before. It takes its tasks out of `selected`.
  CompiledGraph(std::string name, Graph graph, const Target& target, SelectedTasks& selected);
  CompiledGraph(const CompiledGraph&) = delete;
  CompiledGraph& operator=(const CompiledGraph&) = delete;

  // Asks the kernels how they want their constants. The caller has the requests answered, for all
  // graphs of a program at once, and then calls CompileRegions.
  void RequestWeights(std::vector<WeightRequest>& requests);
  void CompileRegions();

  const std::string& name() const { return name_; }
  const Graph& graph() const { return graph_; }
  std::span<const CompiledNode> nodes() const { return nodes_; }
  std::span<const Region> regions() const { return regions_; }
  const StreamPlan& stream_plan() const { return stream_plan_; }

  // Visits this graph, and then its bodies at any depth.
  void ForEachGraph(const std::function<void(const CompiledGraph&)>& visit) const;
  // Once for each use, in bodies too.
  void ForEachWeight(const std::function<void(const Weight&)>& visit) const;

  // True if the value is needed after the region that computes it.
  bool Escapes(ValueId id) const { return escapes_[id]; }

 private:
  template <typename TasksOf, typename BodySetting>
  void CompileNodes(const Target& target, const TasksOf& tasks_of, BodySetting&& body_setting);
  void FindEscapingValues();

  std::string name_;
  Graph graph_;
  std::vector<CompiledNode> nodes_;
  const Devices& devices_;
  StreamPlan stream_plan_;
  std::vector<Region> regions_;
  std::vector<bool> escapes_;
};

using CompiledGraphs = std::vector<std::unique_ptr<CompiledGraph>>;

}  // namespace gs::lowering
