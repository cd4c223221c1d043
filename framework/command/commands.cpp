// The commands: the host's own, and one for each step that the manifests declare.
#include "command/commands.hpp"

#include "authoring/new_plugin.hpp"
#include "check/plugin_check.hpp"
#include "command/completion.hpp"
#include "command/option_report.hpp"
#include "command/plugin_reports.hpp"
#include "pipeline/json_schema.hpp"
#include "pipeline/pipeline.hpp"

namespace gs::framework {
namespace {

const Feature& RunSchema() {
  static const Feature kSchema{
      .name = "run",
      .summary = "Check a YAML pipeline, and then run its steps in order",
      .options = {{.name = "pipeline",
                   .help = "The file",
                   .positional = true,
                   .required = true,
                   .refers_to = Referent::kFile},
                  {.name = "set",
                   .help = "NAME=VALUE: replace one of the pipeline's vars; a relative path starts "
                           "at the working folder",
                   .repeated = true},
                  {"check", OptionType::kBoolean, "Only check it: load no plugin, run no step"}},
      .results = {{"steps", "Each step's result, by id"}}};
  return kSchema;
}

const Feature& ListSchema() {
  static const Feature kSchema{
      .name = "plugins.list",
      .summary = "List the plugins found, and the files refused",
      .results = {{"plugins", "The name, version, path and features of each"},
                  {"refused", "The path of each, and the reason"},
                  {"folders", "The folders searched, in order"}}};
  return kSchema;
}

const Feature& ExplainSchema() {
  static const Feature kSchema{
      .name = "plugins.explain",
      .summary = "Say which plugin provides a feature, and why",
      .options = {{.name = "feature",
                   .help = "A name such as backend.cpu, or with a version, backend.cpu@1",
                   .positional = true,
                   .required = true,
                   .refers_to = Referent::kFeature}},
      .results = {{"candidates", "Each offer of the name, and why it was chosen or not"},
                  {"pin", "The range that it is pinned to, if any"},
                  {"refused", "The path of each file that is not a usable plugin, and the reason"},
                  {"chosen", "The path of the chosen plugin"},
                  {"reason", "Why that one"},
                  {"load_order", "That plugin, after those that it needs"},
                  {"uses", "The features that it uses when they are present"},
                  {"missing_libraries",
                   "Why each library that the feature opens, such as a driver, cannot be loaded"}}};
  return kSchema;
}

const Feature& OptionsSchema() {
  static const Feature kSchema{
      .name = "plugins.options",
      .summary = "List the options of steps and of the runtime, as the manifests declare them",
      .options = {{.name = "feature",
                   .help = "Only this one's, such as lowering.compiler or model.infer",
                   .positional = true,
                   .refers_to = Referent::kFeature}},
      .results = {{"features",
                   "For each: name, version, plugin, is_step, summary, options, "
                   "passes_options_to, retired_options and results"}}};
  return kSchema;
}

const Feature& LockSchema() {
  static const Feature kSchema{
      .name = "plugins.lock",
      .summary =
          "Write the digests of the plugins that a pipeline may load; `run` then holds to them",
      .options = {*FindNamed(RunSchema().options, "pipeline"),
                  *FindNamed(RunSchema().options, "set"),
                  {.name = "output",
                   .type = OptionType::kPath,
                   .help = "The lock file (default: PIPELINE.lock, where `run` looks)",
                   .access = PathAccess::kWrite,
                   .opens_with = {"{"},
                   .may_replace = {"lock"}}},
      .results = {{"output", "The lock file"},
                  {"plugins", "The name, version, file and sha256 of each"}}};
  return kSchema;
}

const Feature& JsonSchemaSchema() {
  static const Feature kSchema{
      .name = "plugins.schema",
      .summary = "Print a JSON Schema of pipelines with the installed steps, for editors"};
  return kSchema;
}

const Feature& CompletionSchema() {
  static const Feature kSchema{.name = "completion",
                               .summary = "Print the script that makes a shell complete commands",
                               .options = {{.name = "shell",
                                            .help = "The shell",
                                            .positional = true,
                                            .required = true,
                                            .choices = {"bash", "zsh", "fish"}}},
                               .results = {{"script", "Its text"}}};
  return kSchema;
}

PipelineRequest RequestOf(const Json& options) {
  return {PlainText(options.at("pipeline")), options.value("set", Strings()),
          options.value("check", false)};
}

Command CommandOfStep(const Host& host, const Feature& step, const std::string& uses) {
  return {Join(Split(step.name, '.'), " "), &step,
          [&host, uses](const Json& options, Outcome& outcome) {
            host.RunStep(host.FindStep(uses), options, outcome);
          }};
}

}  // namespace

std::vector<Command> ListCommands(const Host& host, std::string_view step_prefix) {
  std::vector<Command> commands = {
      {"run", &RunSchema(),
       [&host](const Json& options, Outcome& outcome) {
         RunPipeline(host, RequestOf(options), outcome);
       }},
      {"completion", &CompletionSchema(),
       [](const Json& options, Outcome& outcome) {
         outcome.result["script"] =
             outcome.summary.emplace(CompletionScript(PlainText(options.at("shell"))));
       }},
      {"plugins list", &ListSchema(),
       [&host](const Json&, Outcome& outcome) { ListPlugins(host.catalog(), outcome); }},
      {"plugins options", &OptionsSchema(),
       [&host](const Json& options, Outcome& outcome) {
         ListOptions(host.catalog(), options.value("feature", ""), outcome);
       }},
      {"plugins check", &CheckSchema(),
       [&host](const Json& options, Outcome& outcome) { CheckPlugin(host, options, outcome); }},
      {"plugins lock", &LockSchema(),
       [&host](Json options, Outcome& outcome) {
         const PipelineRequest request = RequestOf(options);
         options.emplace("output", LockBeside(request.path));
         host.CheckPaths(LockSchema(), options);
         LockPipeline(host, request, PlainText(options.at("output")), outcome);
       }},
      {"plugins schema", &JsonSchemaSchema(),
       [&host](const Json&, Outcome& outcome) {
         outcome.result = PipelineSchema(host.catalog());
         outcome.summary = DumpJson(outcome.result, 2);
       }},
      {"plugins explain", &ExplainSchema(), [&host](const Json& options, Outcome& outcome) {
         ExplainFeature(host.catalog(), PlainText(options.at("feature")), outcome);
       }}};
  commands.push_back(NewPluginCommand(host, Collect(commands, &Command::name)));
  for (const Provider& step : host.catalog().Implementing(GS_STEP_ID, step_prefix)) {
    commands.push_back(CommandOfStep(host, *step.feature, step.feature->name));
  }
  return commands;
}

std::optional<Command> FindCommand(const Host& host, const Strings& words) {
  if (words.empty()) return std::nullopt;
  std::optional<Command> without_verb;
  for (const Command& command : ListCommands(host, words[0] + '.')) {
    const Strings name = Split(command.name, ' ');
    if (std::ranges::mismatch(name, words).in1 == name.end()) return command;
    if (!without_verb && command.schema->default_verb) {
      without_verb = {words[0], command.schema, command.run};
    }
  }
  if (words.size() < 2 || !Contains(words[1], '@')) return without_verb;
  // An argument may hold an @ too.
  const std::string step = StrCat(words[0], '.', Split(words[1], '@')[0]);
  if (without_verb && host.catalog().Providers(step).empty()) return without_verb;
  const std::string uses = Join({words[0], words[1]}, ".");
  return CommandOfStep(host, *host.FindStep(uses).feature, uses);
}

}  // namespace gs::framework
