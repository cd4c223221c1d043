// Checks a whole pipeline, and then runs its steps in order.
#include "pipeline/pipeline.hpp"

#include <filesystem>

#include "base/paths.hpp"
#include "pipeline/pipeline_file.hpp"
#include "pipeline/scope.hpp"
#include "steps/inner_step.hpp"
#include "steps/table.hpp"

namespace gs::framework {
namespace {

// Assigned values are plain text, and as paths they start at the working folder.
std::map<std::string, Values> ReadAssignments(const PipelineRequest& request,
                                              const PipelineFile& file) {
  std::map<std::string, Values> assigned;
  for (const std::string& assignment : request.assignments) {
    const size_t equals = assignment.find('=');
    Require(equals != std::string::npos, "--set takes NAME=VALUE, not ", Quote(assignment));
    const std::string name = assignment.substr(0, equals);
    const YamlNode::Entry* variable = FindNamed(file.variables, name);
    if (variable == nullptr) {
      Fail(GS_INVALID_ARGUMENT, "--set: ", request.path, " has no variable ", Quote(name),
           Suggest(name, Collect(file.variables, &YamlNode::Entry::name)));
    }
    if (variable->value->kind == YamlNode::Kind::kScalar) assigned[name].clear();
    assigned[name].push_back({.text = assignment.substr(equals + 1)});
  }
  return assigned;
}

Scope ScopeOfVariables(const PipelineRequest& request, const PipelineFile& file,
                       Mistakes& mistakes) {
  const std::map<std::string, Values> assigned = ReadAssignments(request, file);
  Scope scope(FolderOf(request.path), Collect(file.steps, &PipelineStep::id));
  for (const YamlNode::Entry& variable : file.variables) {
    Values values = {{.pending = true}};  // Uses of a faulty variable are not mistakes too.
    mistakes.Try([&] {
      if (assigned.contains(variable.name)) {
        values = assigned.at(variable.name);
        return;
      }
      Require(variable.value->kind != YamlNode::Kind::kNull, variable.place, ": the variable ",
              Quote(variable.name), " has no value; give one here, or with --set ", variable.name,
              "=VALUE");
      values = scope.Evaluate(*variable.value);
    });
    scope.SetVariable(variable.name, std::move(values));
  }
  return scope;
}

// A pipeline's own folders change which plugins are chosen, so it gets a host of its own.
std::unique_ptr<Host> HostWithFolders(const Host& host, const Values& folders) {
  HostSettings settings = host.settings();
  for (const Value& value : folders) {
    if (value.pending) continue;
    settings.given_folders.push_back(At(value.place, [&] {
      std::string folder = PlainText(CheckValue({.type = OptionType::kPath}, value));
      std::error_code error;
      Require(std::filesystem::is_directory(folder, error), folder, " is not a folder");
      return folder;
    }));
  }
  return std::make_unique<Host>(std::move(settings));
}

struct InnerStep {
  PipelineStep step;
  const Feature* feature;
};

InnerStep InnerStepAt(const Host& host, const YamlNode& node) {
  const PipelineStep step = ReadInnerStep(node);
  return {step, At(step.place, [&] { return &FindInnerStep(host, step.uses); })};
}

// A step that runs another gives that one's result.
const Feature* OwnerOfResult(const Host& host, const PipelineStep& step, const Feature& feature) {
  const Option* option = InnerStepOption(feature);
  const YamlNode::Entry* entry = option != nullptr ? FindNamed(step.with, option->name) : nullptr;
  if (entry == nullptr) return &feature;
  const InnerStep inner = InnerStepAt(host, *entry->value);
  return OwnerOfResult(host, inner.step, *inner.feature);
}

Json OptionsOf(const Host& host, const PipelineStep& step, const Feature& feature, Scope& scope) {
  const auto evaluate = [&](const YamlNode::Entry& entry) {
    const Option* option = FindNamed(feature.options, entry.name);
    if (option == nullptr || option->type != OptionType::kStep) return scope.Evaluate(*entry.value);
    const InnerStep inner = InnerStepAt(host, *entry.value);
    const Json options = OptionsOf(host, inner.step, *inner.feature, scope);
    Values words;
    for (const std::string& word : CommandWords(*inner.feature, options)) words.push_back({word});
    return words;
  };
  Mistakes mistakes;
  Invocation invocation{.place = step.place};
  for (const YamlNode::Entry& entry : step.with) {
    Argument& argument =
        invocation.arguments.emplace_back(Argument{entry.name, entry.place, {{.pending = true}}});
    mistakes.Try([&] { argument.values = evaluate(entry); });
  }
  Json options;
  mistakes.Try([&] { options = CheckOptions(feature.name, feature.options, invocation); });
  mistakes.ThrowIfAny();
  return options;
}

std::vector<Provider> CheckSteps(const Host& host, const PipelineFile& file, Scope scope,
                                 Mistakes& mistakes) {
  std::vector<Provider> providers;
  for (const PipelineStep& step : file.steps) {
    Provider& provider = providers.emplace_back();
    const Feature* owner_of_result = nullptr;
    mistakes.Try([&] {
      if (step.uses.empty()) return;
      provider = At(step.place, [&] { return host.FindStep(step.uses); });
      owner_of_result = OwnerOfResult(host, step, *provider.feature);
      OptionsOf(host, step, *provider.feature, scope);
    });
    scope.ExpectResult(step.id, owner_of_result);
  }
  return providers;
}

void RunSteps(const Host& host, const PipelineFile& file, const std::vector<Provider>& providers,
              Scope& scope, Outcome& outcome) {
  // A library that will not load should not come to light after an hour's work.
  for (size_t i = 0; i < providers.size(); ++i) {
    At(file.steps[i].place, [&] { host.Acquire(providers[i]); });
  }
  outcome.result["steps"] = Json::object();
  std::string& summary = outcome.summary.emplace();
  for (size_t i = 0; i < providers.size(); ++i) {
    const PipelineStep& step = file.steps[i];
    const std::string title = StrCat(step.id, " (", providers[i].feature->name, ")");
    host.session().log.Write(GS_LOG_INFO,
                             StrCat("step ", i + 1, "/", providers.size(), ": ", title));
    const Json options = OptionsOf(host, step, *providers[i].feature, scope);

    Outcome own;
    const OwnedStatus failure(Guard([&] { host.RunStep(providers[i], options, own); }));
    if (!failure || !own.result.empty()) {
      outcome.result["steps"][step.id] = own.result;
      summary += StrCat(summary.empty() ? "" : "\n", title, '\n', Indent(Present(own)));
    }
    if (failure) Fail(failure->code, step.place, ": step ", step.id, ": ", failure->message);
    scope.SetResult(step.id, own.result);
  }
}

}  // namespace

void RunPipeline(const Host& host, const PipelineRequest& request, Outcome& outcome) {
  Mistakes mistakes;
  const PipelineFile file = PipelineFile::Read(request.path, mistakes);
  Scope scope = ScopeOfVariables(request, file, mistakes);
  const std::unique_ptr<Host> own_host =
      file.plugin_path ? HostWithFolders(host, scope.Evaluate(*file.plugin_path)) : nullptr;
  const Host& chosen_host = own_host ? *own_host : host;
  const std::vector<Provider> providers = CheckSteps(chosen_host, file, scope, mistakes);
  mistakes.ThrowIfAny();

  if (request.check_only) {
    const Strings ids = Collect(file.steps, &PipelineStep::id);
    outcome.result = {{"steps", Json::object()}, {"checked", ids}};
    outcome.summary = StrCat(request.path, " has no mistakes. Its steps: ", Join(ids));
  } else {
    RunSteps(chosen_host, file, providers, scope, outcome);
  }
}

}  // namespace gs::framework
