// The INPUT of a hotspot step: a store, or any file or folder that can be imported.
//
//   const Input input(call.host(), call.Text("input"), Choice::From(call), StatedIn(call));
//   const Dataset dataset = input.Select();
//   const LoadMatrix load = input.ExpertLoad(dataset);
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "gearshift/cpp/step.hpp"
#include "store/dataset.hpp"
#include "store/grid.hpp"

namespace gs::hotspot {

class Store;

// --label and --stage. An empty one was not given.
struct Choice {
  std::string label;
  std::string stage;

  static Choice From(const StepCall& call) { return {call.Text("label"), call.Text("stage")}; }

  std::string Name() const;
  std::vector<Dataset> Among(const std::vector<Dataset>& datasets) const;

  // Says that it fits several of the datasets or none, and lists them.
  [[noreturn]] void FailAmong(const std::string& path, const std::vector<Dataset>& datasets) const;
};

// The options that every step has for reading a dump, and --ranks.
StatedFacts StatedIn(const StepCall& call);

// It sees a store as it was when opened, and makes importers wait meanwhile. It never creates or
// changes one. Memory holds one window at a time. For one thread; errors name the path.
class Input {
 public:
  // Anything but a store is imported into a temporary one, as `hotspot import` would with choice.
  Input(Host host, std::string path, Choice choice = {}, const StatedFacts& stated = {});
  Input(Input&&) noexcept;
  ~Input();

  const std::string& path() const { return path_; }

  // All that have load or a placement, by label and then by stage.
  const std::vector<Dataset>& datasets() const { return datasets_; }

  // Their labels and those that have only model info, sorted.
  std::vector<std::string> Labels() const;

  // The only dataset that fits; otherwise the error lists what there is. Where only model info has
  // been set, the dataset has neither load nor placement.
  Dataset Select(const Choice& choice) const;
  Dataset Select() const { return Select(choice_); }

  // The sum of the windows, in the source's columns. Fails without load, or for a range that is
  // empty or goes past the last window.
  LoadMatrix SourceLoad(const Dataset& dataset, WindowRange windows = {}) const;

  // The same with one column for each routed expert. Fails, with the reason, unless CanPlan().
  LoadMatrix ExpertLoad(const Dataset& dataset, WindowRange windows = {}) const;

  Grid GridOf(const Dataset& dataset, WindowRange windows = {}) const;

 private:
  std::string path_;
  Choice choice_;
  std::unique_ptr<Store> store_;
  std::vector<Dataset> datasets_;
};

}  // namespace gs::hotspot
