// The form of a pipeline file: its keys and its steps, with values still unevaluated.
#include "pipeline/pipeline_file.hpp"

#include <set>

namespace gs::framework {
namespace {

// Null if the key is absent or has no value.
std::shared_ptr<const YamlNode> ValueOf(const YamlNode& map, std::string_view key) {
  const YamlNode::Entry* entry = FindNamed(map.entries, key);
  return entry != nullptr && entry->value->kind != YamlNode::Kind::kNull ? entry->value : nullptr;
}

// Keys that start with "x-" are the user's own, such as a home for anchors.
void CheckKeys(const YamlNode& map, const char* owner, const Strings& valid) {
  Require(map.kind == YamlNode::Kind::kMap, map.place, ": ", owner, " is a mapping with the keys ",
          Join(valid));
  Mistakes mistakes;
  for (const YamlNode::Entry& entry : map.entries) {
    if (Contains(valid, entry.name) || entry.name.starts_with("x-")) continue;
    mistakes.Try([&] {
      Fail(GS_INVALID_ARGUMENT, entry.place, ": ", owner, " has no key ", Quote(entry.name),
           Suggest(entry.name, valid));
    });
  }
  mistakes.ThrowIfAny();
}

std::vector<YamlNode::Entry> EntriesOf(const YamlNode& map, std::string_view key) {
  const auto value = ValueOf(map, key);
  if (!value) return {};
  Require(value->kind == YamlNode::Kind::kMap, value->place, ": ", key,
          " takes lines of the form `name: value`");
  return value->entries;
}

void CheckReferable(const std::string& name, const std::string& place) {
  Require(IsName(name, "-"), place, ": the name ", Quote(name),
          " must start with a letter, and hold only letters, digits, _ and -");
}

void CheckFormatVersion(const YamlNode& root) {
  const auto version = ValueOf(root, "version");
  Require(version != nullptr, root.place, ": the line `version: 1` is missing");
  RequireSupport(version->text == "1" || version->text == "1.0", version->place,
                 ": this release reads version 1, not ", Quote(version->text));
}

PipelineStep ReadUse(const YamlNode& node) {
  const auto uses = ValueOf(node, "uses");
  Require(uses && !uses->text.empty(), node.place, ": a step needs `uses: GROUP.VERB`");
  return {.uses = uses->text, .place = uses->place, .with = EntriesOf(node, "with")};
}

PipelineStep ReadStep(const YamlNode& node, std::set<std::string>& ids) {
  PipelineStep step = ReadUse(node);
  const auto id = ValueOf(node, "id");
  step.id = id ? id->text : Split(Split(step.uses, '@')[0], '.').back();
  const std::string& place = id ? id->place : node.place;
  if (id) CheckReferable(step.id, place);
  Require(step.id != "vars", place, ": the id \"vars\" is taken by the variables");
  Require(ids.insert(step.id).second, place, ": an earlier step has the id ", Quote(step.id),
          "; give this one another");
  return step;
}

std::vector<PipelineStep> ReadSteps(const YamlNode& root, Mistakes& mistakes) {
  const auto list = ValueOf(root, "steps");
  Require(list && !list->items.empty(), list ? list->place : root.place,
          ": `steps` must be a list of at least one step, each starting with \"- \"");
  std::vector<PipelineStep> steps;
  std::set<std::string> ids;
  for (const auto& node : list->items) {
    // A faulty step keeps its id, so that references to it do not add to the mistakes.
    const auto id = ValueOf(*node, "id");
    PipelineStep& step = steps.emplace_back(PipelineStep{.id = id ? id->text : ""});
    mistakes.Try([&] {
      CheckKeys(*node, "a step", {"id", "uses", "with"});
      step = ReadStep(*node, ids);
    });
  }
  return steps;
}

}  // namespace

PipelineStep ReadInnerStep(const YamlNode& node) {
  CheckKeys(node, "a step inside another", {"uses", "with"});
  return ReadUse(node);
}

PipelineFile PipelineFile::Read(const std::string& path, Mistakes& mistakes) {
  const auto root = ReadYamlFile(path);
  CheckKeys(*root, "a pipeline", {"version", "vars", "plugin_path", "pins", "steps"});
  CheckFormatVersion(*root);
  PipelineFile file{.variables = EntriesOf(*root, "vars"),
                    .plugin_path = ValueOf(*root, "plugin_path"),
                    .pins = EntriesOf(*root, "pins"),
                    .steps = ReadSteps(*root, mistakes)};
  for (const YamlNode::Entry& variable : file.variables) {
    mistakes.Try([&] { CheckReferable(variable.name, variable.place); });
  }
  return file;
}

}  // namespace gs::framework
