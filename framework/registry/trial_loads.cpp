// Loads a plugin in a helper process first, where a crash must not end this one.
#include "registry/trial_loads.hpp"

#include "base/paths.hpp"
#include "gearshift/cpp/error.hpp"
#include "gearshift/io/files.hpp"
#include "registry/crash_report.hpp"
#include "registry/helper_process.hpp"
#include "registry/library.hpp"

namespace gs::framework {
namespace {

constexpr std::chrono::seconds kTrialTimeLimit{20};

TrialLoads::Scope trial_scope = TrialLoads::Scope::kListedOrForeign;

bool IsInInstallation(const gs_host& host, const PluginFile& file) {
  const std::string folder = ResolvePath("../lib/gearshift", FolderOf(host.executable_path));
  return FolderOf(file.path) == CanonicalPath(folder);
}

}  // namespace

void TrialLoads::SetScope(Scope scope) { trial_scope = scope; }

void TrialLoads::NoteListed(const Provider& provider) {
  const std::lock_guard lock(mutex_);
  if (std::ranges::find(listed_, provider.feature, &Provider::feature) == listed_.end()) {
    listed_.push_back(provider);
  }
}

bool TrialLoads::WasListed(const Provider& provider) {
  const std::lock_guard lock(mutex_);
  return std::ranges::find(listed_, provider.feature, &Provider::feature) != listed_.end();
}

void TrialLoads::NoteLoaded(const PluginFile& file) {
  const std::lock_guard lock(mutex_);
  survivors_.insert(file.path);
  for (const auto* requirements : {&file.manifest.needs, &file.manifest.uses}) {
    for (const Requirement& requirement : *requirements) asked_for_.insert(requirement.name);
  }
}

bool TrialLoads::IsDue(const PluginFile& file) const {
  if (trial_scope == Scope::kNone || survivors_.contains(file.path)) return false;
  const bool is_only_listed = std::ranges::any_of(listed_, [&](const Provider& provider) {
    return provider.plugin == &file && !asked_for_.contains(provider.feature->name);
  });
  const bool is_foreign = trial_scope == Scope::kListedOrForeign && !IsInInstallation(host_, file);
  return (is_only_listed || is_foreign) && !IsLoaded(file);
}

// The file, and then the rest of its list, so that one helper serves them all.
std::vector<const PluginFile*> TrialLoads::FilesToTry(const PluginFile& file) {
  const std::lock_guard lock(mutex_);
  if (!IsDue(file)) return {};
  std::vector<const PluginFile*> files = {&file};
  const auto own = std::ranges::find(listed_, &file, &Provider::plugin);
  if (own == listed_.end()) return files;
  for (const auto& [plugin, feature] : std::ranges::subrange(own, listed_.end())) {
    const bool is_alike = feature->interface == own->feature->interface;
    if (is_alike && !Contains(files, plugin) && IsDue(*plugin)) files.push_back(plugin);
  }
  return files;
}

void TrialLoads::Before(const PluginFile& file) {
  const std::vector<const PluginFile*> files = FilesToTry(file);
  if (files.empty()) return;
  std::string loading;
  bool survived = false;
  const auto hear = [&](News news, const std::string& path) {
    if (news == News::kBegin) loading = path;
    if (news != News::kPassed) return;
    survived = survived || path == file.path;
    const std::lock_guard lock(mutex_);
    survivors_.insert(path);
  };
  const HelperTask task{.role = kTrialRole,
                        .arguments = Collect(files, &PluginFile::path),
                        .time_limit = kTrialTimeLimit,
                        .silent = true};
  std::optional<std::string> mishap;
  if (OwnedStatus failure{Guard([&] { mishap = RunHelper(host_, task, hear); })}) {
    if (failure->code == GS_CANCELLED) Check(failure.release());
    host_.log(&host_, GS_LOG_DEBUG, StrCat("no trial load: ", failure->message).c_str());
  }
  if (!mishap || survived || loading.empty()) return;
  Fail(GS_FAILED_PRECONDITION, "plugin ", loading, ": it ", *mishap, " in a trial load; ",
       CrashAdvice(loading));
}

}  // namespace gs::framework
