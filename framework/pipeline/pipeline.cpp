// Checks a whole pipeline, and then runs its steps in order.
#include "pipeline/pipeline.hpp"

#include <filesystem>

#include "base/paths.hpp"
#include "pipeline/pipeline_file.hpp"
#include "pipeline/scope.hpp"
#include "pipeline/section.hpp"
#include "steps/inner_step.hpp"
#include "steps/step_settings.hpp"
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
  Scope scope(CanonicalFolderOf(request.path), Collect(file.steps, &PipelineStep::id));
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

// The caller's folders and pins go before the pipeline's own.
HostSettings WithChoicesOf(const PipelineFile& file, Scope& scope, HostSettings settings) {
  for (const Value& value : file.plugin_path ? scope.Evaluate(*file.plugin_path) : Values()) {
    if (value.pending) continue;
    settings.given_folders.push_back(At(value.place, [&] {
      std::string folder = PlainText(CheckValue({.type = OptionType::kPath}, value));
      std::error_code error;
      Require(std::filesystem::is_directory(folder, error), folder, " is not a folder");
      return folder;
    }));
  }
  for (const YamlNode::Entry& pin : file.pins) {
    const Values range = scope.Evaluate(*pin.value);
    Require(range.size() == 1, pin.place, ": a pin takes one version or range");
    if (range[0].pending) continue;
    const VersionRange versions = At(pin.place, [&] { return VersionRange::Parse(range[0].text); });
    settings.constraints.pins.try_emplace(pin.name, versions);
  }
  return settings;
}

Provider ProviderOf(const Host& host, const PipelineStep& step) {
  return At(step.place, [&] { return host.FindStep(step.uses); });
}

// The step, then the one that it runs, and so on. The last one gives the result.
std::vector<Provider> ChainOf(const Host& host, const PipelineStep& step) {
  std::vector<Provider> chain = {ProviderOf(host, step)};
  const Option* option = InnerStepOption(*chain[0].feature);
  if (const YamlNode::Entry* entry = option ? FindNamed(step.with, option->name) : nullptr) {
    const std::vector<Provider> inner = ChainOf(host, ReadInnerStep(*entry->value));
    chain.insert(chain.end(), inner.begin(), inner.end());
  }
  return chain;
}

Json OptionsOf(const Host& host, const PipelineStep& step, const Feature& feature, Scope& scope) {
  const auto evaluate = [&](const YamlNode::Entry& entry) {
    const Option* option = FindNamed(feature.options, entry.name);
    if (option == nullptr || option->type != OptionType::kStep) return scope.Evaluate(*entry.value);
    const PipelineStep inner = ReadInnerStep(*entry.value);
    const Feature& schema = *ProviderOf(host, inner).feature;
    const Json options = OptionsOf(host, inner, schema, scope);
    Values words;
    for (const std::string& word : CommandWords(host, schema, options)) words.push_back({word});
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
  mistakes.Try([&] {
    ReplaceRetiredOptions(host.catalog(), feature, invocation);
    options = CheckStepOptions(host.catalog(), feature.name, feature, invocation);
  });
  mistakes.ThrowIfAny();
  return options;
}

// Making one checks the whole file, and throws every mistake.
class Pipeline {
 public:
  Pipeline(const Host& caller, const PipelineRequest& request, std::optional<Lock> lock)
      : file_(PipelineFile::Read(request.path, mistakes_)),
        scope_(ScopeOfVariables(request, file_, mistakes_)),
        host_(&caller) {
    // Otherwise the caller's host will do, and the plugins that it has loaded are shared.
    if (file_.plugin_path || !file_.pins.empty() || lock || caller.settings().constraints.lock) {
      HostSettings settings = WithChoicesOf(file_, scope_, caller.settings());
      settings.constraints.lock = std::move(lock);
      host_ = &own_host_.emplace(std::move(settings));
    }
    At(request.path, [&] { host_->catalog().CheckConstraints(); });
    CheckSteps(request.path, scope_);
    mistakes_.ThrowIfAny();
  }

  Strings Ids() const { return Collect(file_.steps, &PipelineStep::id); }

  // All that a run may load.
  std::vector<const PluginFile*> Plugins() const {
    std::vector<const PluginFile*> named;
    for (const PipelineStep& step : file_.steps) {
      for (const Provider& provider : ChainOf(*host_, step)) named.push_back(provider.plugin);
    }
    return host_->catalog().Reachable(named);
  }

  void Run(Outcome& outcome) {
    // A library that will not load should not come to light after an hour's work.
    for (const PipelineStep& step : file_.steps) {
      At(step.place, [&] { host_->Acquire(host_->FindStep(step.uses)); });
    }
    outcome.result["steps"] = Json::object();
    outcome.summary.emplace();
    for (size_t i = 0; i < file_.steps.size(); ++i) {
      const PipelineStep& step = file_.steps[i];
      const Provider provider = ProviderOf(*host_, step);
      const std::string title = StrCat(step.id, " (", provider.feature->name, ")");
      host_->session().log.Write(GS_LOG_INFO,
                                 StrCat("step ", i + 1, "/", file_.steps.size(), ": ", title));
      const Json options = OptionsOf(*host_, step, *provider.feature, scope_);

      Section section(outcome, title);
      Outcome own;
      own.stream = [&](std::string_view piece) { return section.Add(piece); };
      const OwnedStatus failure(Guard([&] { host_->RunStep(provider, options, own); }));
      if (!failure || !own.result.empty()) {
        outcome.result["steps"][step.id] = own.result;
      }
      if (!failure || !own.result.empty() || section.has_begun()) section.Finish(Present(own));
      if (failure) Fail(failure->code, step.place, ": step ", step.id, ": ", failure->message);
      scope_.SetResult(step.id, own.result);
    }
  }

 private:
  // In a copy of the scope, where results are only expected.
  void CheckSteps(const std::string& path, Scope scope) {
    const Option pipeline{.name = "pipeline", .positional = true};
    for (const PipelineStep& step : file_.steps) {
      const Feature* owner_of_result = nullptr;
      mistakes_.Try([&] {
        if (step.uses.empty()) return;
        const std::vector<Provider> chain = ChainOf(*host_, step);
        owner_of_result = chain.back().feature;
        const Feature& outer = *chain.front().feature;
        const Json options = OptionsOf(*host_, step, outer, scope);
        At(step.place, [&] { host_->CheckPaths(outer, options, {{&pipeline, path}}); });
      });
      scope.ExpectResult(step.id, owner_of_result);
    }
  }

  Mistakes mistakes_;
  PipelineFile file_;
  Scope scope_;
  std::optional<Host> own_host_;
  const Host* host_;
};

// The caller's, or else the one beside the file. A broken link there is not taken for none.
std::optional<Lock> LockFor(const Host& host, const std::string& pipeline) {
  if (host.settings().constraints.lock) return host.settings().constraints.lock;
  const std::string path = LockBeside(pipeline);
  std::error_code error;
  if (!exists(std::filesystem::symlink_status(path, error))) return std::nullopt;
  return Lock::Read(path);
}

}  // namespace

void RunPipeline(const Host& host, const PipelineRequest& request, Outcome& outcome) {
  Pipeline pipeline(host, request, LockFor(host, request.path));
  if (!request.check_only) return pipeline.Run(outcome);
  outcome.result = {{"steps", Json::object()}, {"checked", pipeline.Ids()}};
  outcome.summary = StrCat(request.path, " has no mistakes. Its steps: ", Join(pipeline.Ids()));
}

void LockPipeline(const Host& host, const PipelineRequest& request, const std::string& path,
                  Outcome& outcome) {
  const Pipeline pipeline(host, request, std::nullopt);
  const Lock lock = Lock::Of(pipeline.Plugins(), request.path, path);
  lock.Write();
  outcome.result = {{"output", lock.path}, {"plugins", lock.ToJson()["plugins"]}};
}

}  // namespace gs::framework
