// The form of a pipeline file: its keys and its steps, with values still unevaluated.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/mistakes.hpp"
#include "pipeline/yaml_tree.hpp"

namespace gs::framework {

struct PipelineStep {
  std::string id;
  std::string uses;   // Empty if the step is faulty.
  std::string place;  // Of `uses`.
  std::vector<YamlNode::Entry> with;
};

// The value of an option of the type "step". It has no id.
PipelineStep ReadInnerStep(const YamlNode& node);

struct PipelineFile {
  // Notes the mistakes after which the rest can still be checked, and throws the others.
  static PipelineFile Read(const std::string& path, Mistakes& mistakes);

  std::vector<YamlNode::Entry> variables;
  std::shared_ptr<const YamlNode> plugin_path;  // May be null.
  std::vector<YamlNode::Entry> pins;
  std::vector<PipelineStep> steps;
};

}  // namespace gs::framework
