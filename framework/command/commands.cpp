// The commands: the host's own, and one for each step that the manifests declare.
#include "command/commands.hpp"

#include "authoring/new_plugin.hpp"
#include "check/plugin_check.hpp"
#include "command/plugin_reports.hpp"
#include "pipeline/pipeline.hpp"

namespace gs::framework {
namespace {

const Feature& RunSchema() {
  static const Feature kSchema{
      .name = "run",
      .summary = "Check a YAML pipeline, and then run its steps in order",
      .options = {{.name = "pipeline", .help = "The file", .positional = true, .required = true},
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
                   .required = true}},
      .results = {{"candidates", "Each offer of the name, and why it was chosen or not"},
                  {"chosen", "The path of the chosen plugin"},
                  {"load_order", "That plugin, after those that it needs"},
                  {"uses", "The features that it uses when they are present"}}};
  return kSchema;
}

}  // namespace

std::vector<Command> ListCommands(const Host& host) {
  std::vector<Command> commands = {
      {"run", &RunSchema(),
       [&host](const Json& options, Outcome& outcome) {
         const PipelineRequest request{PlainText(options.at("pipeline")),
                                       options.value("set", Strings()),
                                       options.value("check", false)};
         RunPipeline(host, request, outcome);
       }},
      {"plugins list", &ListSchema(),
       [&host](const Json&, Outcome& outcome) { ListPlugins(host.catalog(), outcome); }},
      {"plugins check", &CheckSchema(),
       [&host](const Json& options, Outcome& outcome) { CheckPlugin(host, options, outcome); }},
      {"plugins explain", &ExplainSchema(), [&host](const Json& options, Outcome& outcome) {
         ExplainFeature(host.catalog(), PlainText(options.at("feature")), outcome);
       }}};
  commands.push_back(NewPluginCommand(host, Collect(commands, &Command::name)));
  for (const Provider& step : host.catalog().Implementing(GS_STEP_ID)) {
    const std::string& name = step.feature->name;
    commands.push_back({Join(Split(name, '.'), " "), step.feature,
                        [&host, &name](const Json& options, Outcome& outcome) {
                          host.RunStep(host.FindStep(name), options, outcome);
                        }});
  }
  return commands;
}

}  // namespace gs::framework
