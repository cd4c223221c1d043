// What ${...} can refer to at one point of a pipeline: the working folder, variables, and the
// results of earlier steps.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/json.hpp"
#include "pipeline/yaml_tree.hpp"
#include "registry/manifest.hpp"

namespace gs::framework {

using Values = std::vector<Value>;

class Scope {
 public:
  // Relative paths in the pipeline start at folder.
  Scope(std::string folder, Strings step_ids)
      : folder_(std::move(folder)), step_ids_(std::move(step_ids)) {}

  void SetVariable(const std::string& name, Values values) { variables_[name] = std::move(values); }

  // For checking: references to the step's declared results are pending. Null accepts any key.
  void ExpectResult(const std::string& id, const Feature* step) { steps_[id] = {step, {}}; }

  void SetResult(const std::string& id, const Json& result) { steps_[id] = {nullptr, result}; }

  // Takes a scalar or a list of them. A scalar that is one reference to a list gives its items.
  Values Evaluate(const YamlNode& node);

 private:
  struct EarlierStep {
    const Feature* feature;
    std::optional<Json> result;
  };

  Values Expand(std::string_view text);
  Values Resolve(const std::string& reference) const;
  Values ResolveResult(const std::string& id, const std::string& key) const;
  void Spend(size_t bytes);

  std::string folder_;
  Strings step_ids_;
  std::map<std::string, Values> variables_;
  std::map<std::string, EarlierStep> steps_;
  size_t spent_bytes_ = 0;
};

}  // namespace gs::framework
