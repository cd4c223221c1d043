// The host: a catalog and its loaded plugins, behind the table that plugins and embedders call.
#include "host.hpp"

#include <cstdlib>
#include <span>

#include "base/paths.hpp"
#include "gearshift/cpp/error.hpp"
#include "steps/inner_step.hpp"
#include "steps/runtime_options.hpp"
#include "steps/step_settings.hpp"

namespace gs::framework {
namespace {

// A later change of the working folder must not move them. An empty entry never stands for it.
HostSettings WithCanonicalFolders(HostSettings settings) {
  for (Strings* folders : {&settings.given_folders, &settings.standard_folders}) {
    std::erase(*folders, "");
    *folders = Collect(*folders, CanonicalPath);
  }
  return settings;
}

Strings SearchOrder(const HostSettings& settings) {
  Strings folders = settings.given_folders;
  folders.insert(folders.end(), settings.standard_folders.begin(), settings.standard_folders.end());
  return folders;
}

Json CheckJsonOptions(const Host& host, const Feature& step, Json options) {
  Require(options.is_object(), "options must be a JSON object");
  if (const Option* option = InnerStepOption(step); option && options.contains(option->name)) {
    Json& inner = options[option->name];
    Require(inner.contains("uses"), "option ", Quote(option->name),
            R"( takes {"uses": "GROUP.VERB", "with": {...}})");
    const Feature& inner_step = *host.FindStep(PlainText(inner["uses"])).feature;
    const Json with = inner.value("with", Json::object());
    inner = CommandWords(host, inner_step, CheckJsonOptions(host, inner_step, with));
  }
  return CheckStepOptions(host.catalog(), step.name, step, InvocationOfJson(step.options, options));
}

std::pair<Provider, Json> CheckJsonCall(const Host& host, const char* name, const char* json) {
  Require(name != nullptr, "the step's name is NULL");
  const Provider step = host.FindStep(name);
  const auto parse = [&] { return ParseJson(json != nullptr ? json : "{}"); };
  return {step, CheckJsonOptions(host, *step.feature, WithContext(parse, "options"))};
}

void TableLog(const gs_host* table, gs_log_level level, const char* message) {
  if (message == nullptr) return;
  gs_status_free(Guard([&] { Host::Of(table).session().log.Write(level, message); }));
}

gs_status* TableAcquire(const gs_host* table, const char* name, const char* version,
                        const char* interface_id, gs_feature* out) {
  return Guard([&] {
    Require(name != nullptr && interface_id != nullptr && out != nullptr,
            "acquire needs a name, an interface id and a place for the feature");
    Requirement requirement{.name = name};
    if (version != nullptr) requirement.versions = VersionRange::Parse(version);
    const Host& host = Host::Of(table);
    host.catalog().CheckConstraints();
    *out = host.Acquire(host.catalog().Choose(requirement, interface_id));
  });
}

void TableListFeatures(const gs_host* table, const char* interface_id,
                       void (*visit)(void* context, const gs_feature_info* feature),
                       void* context) {
  const OwnedStatus failure(Guard([&] {
    Require(interface_id != nullptr && visit != nullptr, "list_features was given NULL");
    for (const auto& [plugin, feature] : Host::Of(table).catalog().Implementing(interface_id)) {
      Host::Of(table).NoteListed({plugin, feature});
      const gs_feature_info info{sizeof(gs_feature_info),       feature->name.c_str(),
                                 plugin->manifest.name.c_str(), plugin->path.c_str(),
                                 feature->version.major,        feature->version.minor};
      visit(context, &info);
    }
  }));
  if (failure) TableLog(table, GS_LOG_ERROR, failure->message);
}

gs_status* TableCheckStep(const gs_host* table, const char* name, const char* options_json) {
  return Guard([&] {
    const auto [step, options] = CheckJsonCall(Host::Of(table), name, options_json);
    Host::Of(table).CheckPaths(*step.feature, options);
  });
}

gs_status* TableRunStep(const gs_host* table, const char* name, const char* options_json,
                        gs_text_sink result) {
  return GuardWithResult(
      result, [&](Outcome& outcome) { Host::Of(table).RunStep(name, options_json, outcome); });
}

int32_t TableIsCancelled(const gs_host* table) {
  return Host::Of(table).session().cancelled ? 1 : 0;
}

gs_status* TableCheckOptions(const gs_host* table, const char* owner, gs_options options,
                             void (*visit)(void* context, const gs_option* option), void* context) {
  return Guard([&] {
    Require(owner != nullptr && visit != nullptr, "check_options was given NULL");
    Require(options.items != nullptr || options.count == 0, "the array of options is NULL");
    std::vector<Setting> given;
    for (const auto& [name, value] : std::span(options.items, options.count)) {
      Require(name != nullptr, "an option has no name");
      given.push_back({name, value != nullptr ? value : ""});
    }
    const RuntimeOptions schema = RuntimeOptions::Of(Host::Of(table).catalog(), owner);
    for (const Setting& setting : schema.Check(given)) {
      const gs_option option{setting.name.c_str(), setting.value.c_str()};
      visit(context, &option);
    }
  });
}

}  // namespace

Strings StandardFolders(const std::string& library_folder) {
  const char* from_environment = secure_getenv("GEARSHIFT_PLUGIN_PATH");
  Strings folders = Split(from_environment != nullptr ? from_environment : "", ':');
  folders.push_back(library_folder + "/gearshift");
  return folders;
}

Host::Host(HostSettings settings)
    : gs_host{.struct_size = sizeof(gs_host),
              .release = GEARSHIFT_RELEASE,
              .log = TableLog,
              .acquire = TableAcquire,
              .list_features = TableListFeatures,
              .check_step = TableCheckStep,
              .run_step = TableRunStep,
              .is_cancelled = TableIsCancelled,
              .check_options = TableCheckOptions},
      settings_(WithCanonicalFolders(std::move(settings))),
      catalog_(SearchOrder(settings_), session().log, settings_.constraints),
      instances_(*this, catalog_) {
  for (const std::string& folder : catalog_.folders()) folder_list_.push_back(folder.c_str());
  folder_list_.push_back(nullptr);
  plugin_folders = folder_list_.data();
  executable_path = settings_.executable_path.c_str();
}

Provider Host::FindStep(std::string_view step) const {
  catalog_.CheckConstraints();
  const Provider provider = catalog_.Choose(Requirement::Parse(step), GS_STEP_ID);
  catalog_.LoadOrder(*provider.plugin);
  return provider;
}

void Host::CheckPaths(const Feature& step, const Json& options, PathUses others) const {
  for (const StepUse& use : WithInnerSteps(*this, step, options)) {
    const PathUses own = PathsIn(use.step->options, use.options);
    others.insert(others.end(), own.begin(), own.end());
  }
  if (const auto& lock = settings_.constraints.lock) {
    others.push_back({FindNamed(CommonOptions(), "lock"), lock->path});
  }
  if (session().spare_paths) session().spare_paths(others);
  RequireHarmless(others, others);
}

void Host::RunStep(const Provider& step, const Json& options, Outcome& outcome) const {
  if (session().cancelled) Fail(GS_CANCELLED, "interrupted");
  CheckPaths(*step.feature, options);
  CallStep(*this, Acquire(step), WithSettings(*step.feature, options), outcome);
}

void Host::RunStep(const char* name, const char* options_json, Outcome& outcome) const {
  const auto [step, options] = CheckJsonCall(*this, name, options_json);
  RunStep(step, options, outcome);
}

gs_status* GuardWithResult(gs_text_sink sink, const std::function<void(Outcome&)>& work) noexcept {
  return Guard([&] {
    Outcome outcome;
    OwnedStatus failure(Guard([&] { work(outcome); }));
    if (sink.write != nullptr && (!failure || !outcome.result.empty())) {
      const std::string text = DumpJson(outcome.result);
      sink.write(sink.context, text.data(), text.size());
    }
    Check(failure.release());
  });
}

}  // namespace gs::framework
