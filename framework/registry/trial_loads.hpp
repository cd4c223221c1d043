// Loads a plugin in a helper process first, where a crash must not end this one.
//
// That takes milliseconds, so it is kept for where it helps. The command cannot go on without a
// plugin that was asked for by name, and needs only a CrashReport for it. But it can go on without
// one that was merely found in a list, such as that of all operators. An embedding program has no
// CrashReport, so there every plugin from outside the installation is tried too.
#pragma once

#include <mutex>
#include <set>
#include <vector>

#include "gearshift/host.h"
#include "registry/catalog.hpp"

namespace gs::framework {

class TrialLoads {
 public:
  enum class Scope { kNone, kListed, kListedOrForeign };

  // For the whole process, before it has a host. The default is the widest.
  static void SetScope(Scope scope);

  explicit TrialLoads(const gs_host& host) : host_(host) {}

  void NoteListed(const Provider& provider);
  bool WasListed(const Provider& provider);

  // What a loaded plugin needs or uses counts as asked for.
  void NoteLoaded(const PluginFile& file);

  // Throws if a trial is due, and the plugin or one that it needs crashes or hangs in it.
  void Before(const PluginFile& file);

 private:
  std::vector<const PluginFile*> FilesToTry(const PluginFile& file);
  bool IsDue(const PluginFile& file) const;

  const gs_host& host_;
  std::mutex mutex_;
  std::vector<Provider> listed_;
  std::set<std::string> asked_for_;  // Features.
  std::set<std::string> survivors_;  // Paths.
};

}  // namespace gs::framework
