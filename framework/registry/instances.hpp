// The plugins that one host has loaded: each is created on first use, and destroyed with the host.
#pragma once

#include <mutex>
#include <optional>
#include <set>
#include <vector>

#include "gearshift/plugin.h"
#include "registry/catalog.hpp"
#include "registry/trial_loads.hpp"

namespace gs::framework {

class Instances {
 public:
  Instances(const gs_host& host, const Catalog& catalog)
      : host_(host), catalog_(catalog), trials_(host) {}

  // Any number of threads may call it, and so may a plugin's create. A failure is not remembered.
  gs_feature Acquire(const Provider& provider);

  void NoteListed(const Provider& provider) { trials_.NoteListed(provider); }

  // Ends each plugin before those that it needs or uses. Nothing can be loaded afterwards.
  void DestroyAll() noexcept;

 private:
  struct Instance {
    const PluginFile* file;
    const gs_plugin* code;
    void* self;
  };

  void RequireNoSilentTakeover(const Provider& provider);
  std::optional<Instance> Find(const PluginFile& file);
  Instance FindOrCreate(const PluginFile& file);
  std::optional<Instance> TakeNextToDestroy();

  const gs_host& host_;
  const Catalog& catalog_;
  TrialLoads trials_;
  std::mutex mutex_;             // Never held while plugin code runs.
  std::vector<Instance> alive_;  // In order of creation.
  std::set<const Feature*> warned_of_;
  bool closing_ = false;
};

}  // namespace gs::framework
