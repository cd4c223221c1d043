// The plugins that one host has loaded: each is created on first use, and destroyed with the host.
#include "registry/instances.hpp"

#include <ranges>

#include "gearshift/cpp/error.hpp"
#include "registry/control_turn.hpp"
#include "registry/crash_report.hpp"
#include "registry/library.hpp"

namespace gs::framework {
namespace {

bool DependsOn(const Manifest& user, const Manifest& other) {
  const auto is_met = [&](const Requirement& requirement) {
    return FindNamed(other.features, requirement.name) != nullptr;
  };
  return &user != &other &&
         (std::ranges::any_of(user.needs, is_met) || std::ranges::any_of(user.uses, is_met));
}

}  // namespace

// The search order settles a feature that is asked for by name, though not in silence. One that is
// merely found in a list, as operators are, would change results unasked.
void Instances::RequireNoSilentTakeover(const Provider& provider) {
  const std::optional<Provider> hidden = catalog_.HiddenBy(provider);
  if (!hidden) return;
  const Feature& feature = *provider.feature;
  const std::string message =
      StrCat(feature.name, " of ", provider.plugin->path, " takes the place of that of ",
             hidden->plugin->path, "; if that is meant, say so with --pin ", feature.name,
             "@=", feature.version.ToString(), ", and otherwise remove one");
  Require(!trials_.WasListed(provider), message);
  std::unique_lock lock(mutex_);
  if (!warned_of_.insert(&feature).second) return;
  lock.unlock();
  host_.log(&host_, GS_LOG_WARNING, message.c_str());
}

gs_feature Instances::Acquire(const Provider& provider) {
  RequireNoSilentTakeover(provider);
  const std::vector<const PluginFile*> order = catalog_.LoadOrder(*provider.plugin);
  // The last one's trial covers the others.
  for (const PluginFile* file : std::views::reverse(order)) trials_.Before(*file);
  Instance instance{};
  for (const PluginFile* file : order) {
    instance = WithContext([&] { return FindOrCreate(*file); }, "plugin ", file->path);
  }
  const Feature& feature = *provider.feature;
  return {FindTable(*instance.code, feature), instance.self, feature.version.major,
          feature.version.minor};
}

std::optional<Instances::Instance> Instances::Find(const PluginFile& file) {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find(alive_, &file, &Instance::file);
  if (found != alive_.end()) return *found;
  if (closing_) Fail(GS_FAILED_PRECONDITION, "the host is being destroyed");
  return std::nullopt;
}

Instances::Instance Instances::FindOrCreate(const PluginFile& file) {
  if (const auto instance = Find(file)) return *instance;
  const ControlTurn turn(file.path);
  if (const auto instance = Find(file)) return *instance;  // Made while this thread waited.

  catalog_.CheckStillLocked(file);
  host_.log(&host_, GS_LOG_DEBUG, StrCat("loading ", file.path).c_str());
  const CrashReport report(file.path, "while it was being loaded");
  Instance instance{&file, &OpenLibrary(file), const_cast<gs_host*>(&host_)};
  trials_.NoteLoaded(file);
  if (instance.code->create != nullptr) Check(instance.code->create(&host_, &instance.self));
  const std::lock_guard lock(mutex_);
  return alive_.emplace_back(instance);
}

// The newest that no other depends on. If "uses" form a cycle, the newest still honours "needs".
std::optional<Instances::Instance> Instances::TakeNextToDestroy() {
  const std::lock_guard lock(mutex_);
  closing_ = true;
  if (alive_.empty()) return std::nullopt;
  auto next = std::find_if(alive_.rbegin(), alive_.rend(), [&](const Instance& candidate) {
    return std::ranges::none_of(alive_, [&](const Instance& user) {
      return DependsOn(user.file->manifest, candidate.file->manifest);
    });
  });
  if (next == alive_.rend()) next = alive_.rbegin();
  const Instance instance = *next;
  alive_.erase(std::next(next).base());
  return instance;
}

void Instances::DestroyAll() noexcept {
  while (const auto instance = TakeNextToDestroy()) {
    if (instance->code->destroy == nullptr) continue;
    const OwnedStatus failure(Guard([&] {
      const ControlTurn turn(instance->file->path);
      const CrashReport report(instance->file->path, "in its destroy");
      instance->code->destroy(instance->self);
    }));
    if (failure) host_.log(&host_, GS_LOG_ERROR, failure->message);
  }
}

}  // namespace gs::framework
