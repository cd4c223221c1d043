// The plugins on a search path, and the rules that choose among their features. It is made from
// manifests alone and never changes, so any number of threads can read it.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/log.hpp"
#include "registry/lock.hpp"
#include "registry/plugin_index.hpp"

namespace gs::framework {

// How the user narrows every choice, whoever asks for the feature.
struct Constraints {
  // Takes FEATURE@RANGE. Of two pins of one feature, the later holds.
  void Pin(std::string_view pin);

  std::map<std::string, VersionRange> pins;
  std::optional<Lock> lock;
};

// What keeps an offer from being considered.
enum class Obstacle { kNone, kVersion, kPin, kLock };

class Catalog {
 public:
  // The folders are canonical, and in search order.
  Catalog(const Strings& folders, const Log& log, Constraints constraints = {});
  Catalog(const Catalog&) = delete;
  Catalog& operator=(const Catalog&) = delete;

  const Strings& folders() const { return folders_; }
  const Constraints& constraints() const { return constraints_; }

  // These two parse every manifest, so they are for reports and not for a start.
  std::vector<const PluginFile*> Plugins() const { return index_.Mentioning(""); }
  std::vector<Refusal> Refused() const { return index_.Refused(); }

  // Every offer of a name, best first: by folder, and within a folder by version.
  const std::vector<Provider>& Providers(std::string_view name) const {
    return index_.Providers(name);
  }

  Obstacle ObstacleTo(const Provider& offer, const Requirement& requirement) const;

  // The best offer without an obstacle. Throws if there is none, or a tie.
  Provider Choose(const Requirement& requirement) const;

  // The best offer without an obstacle, if there is one. Of a tie, it is the first.
  std::optional<Provider> Find(const Requirement& requirement) const;

  // The same plugin's feature of that name under one interface.
  Provider Choose(const Requirement& requirement, std::string_view interface) const;

  // The best offer of each name, if it implements the interface, in search order. A name that is
  // tied or has only obstacles is listed too, so that choosing it says so.
  std::vector<Provider> Implementing(std::string_view interface,
                                     std::string_view name_prefix = "") const;

  // Another plugin's offer that this one hides by its place in the search order alone. None if the
  // user has pinned the feature. A plugin's later release hides nothing.
  std::optional<Provider> HiddenBy(const Provider& offer) const;

  // The plugin, after all that it needs. Throws if one of those is missing, or for a cycle.
  std::vector<const PluginFile*> LoadOrder(const PluginFile& plugin) const;

  // The plugins, and all that they need or use, directly or not.
  std::vector<const PluginFile*> Reachable(std::vector<const PluginFile*> plugins) const;

  // Throws for a pin that nothing meets, and for a locked plugin that is changed or missing. The
  // constructor does not, since a pipeline may yet add folders.
  void CheckConstraints() const;

  // For the moment before loading, which may come hours after the folders were read.
  void CheckStillLocked(const PluginFile& plugin) const;

  // For messages about what was not found: the folders searched, and the files refused.
  std::string DescribeSearch() const;

 private:
  std::vector<Provider> Eligible(const Requirement& requirement) const;
  std::vector<const PluginFile*> UsedBy(const Manifest& manifest) const;
  [[noreturn]] void FailToFind(const Requirement& requirement) const;
  std::string LockFault(const Lock& lock, const LockedPlugin& locked) const;
  void AppendWithNeeds(const PluginFile& plugin, std::vector<const PluginFile*> chain,
                       std::vector<const PluginFile*>& order) const;

  Constraints constraints_;
  Strings folders_;
  PluginIndex index_;
  std::map<const PluginFile*, std::string> digests_;  // Of those whose names are in the lock.
};

}  // namespace gs::framework
