// The plugins on a search path, and the rules that choose among their features. It is made from
// manifests alone and never changes, so any number of threads can read it.
#pragma once

#include <string>
#include <vector>

#include "base/log.hpp"
#include "registry/plugin_file.hpp"

namespace gs::framework {

struct Refusal {
  std::string path;
  std::string reason;
};

// A feature, and the plugin that offers it.
struct Provider {
  const PluginFile* plugin;
  const Feature* feature;
};

class Catalog {
 public:
  // The folders are canonical, and in search order.
  Catalog(const Strings& folders, const Log& log);

  const Strings& folders() const { return folders_; }
  const std::vector<PluginFile>& plugins() const { return plugins_; }
  const std::vector<Refusal>& refused() const { return refused_; }

  // Every offer of a name, best first: by folder, and within a folder by version.
  std::vector<Provider> Providers(std::string_view name) const;

  // The best offer that the requirement accepts. Throws if there is none, or a tie.
  Provider Choose(const Requirement& requirement) const;

  // The same plugin's feature of that name under one interface.
  Provider Choose(const Requirement& requirement, std::string_view interface) const;

  // The best offer of each name, if it implements the interface, in search order. A tied name is
  // listed too, so that choosing it reports the tie.
  std::vector<Provider> Implementing(std::string_view interface) const;

  // The plugin, after all that it needs. Throws if one of those is missing, or for a cycle.
  std::vector<const PluginFile*> LoadOrder(const PluginFile& plugin) const;

  // For messages about what was not found: the folders searched, and the files refused.
  std::string DescribeSearch() const;

 private:
  void ScanFolder(size_t folder, const Log& log);
  [[noreturn]] void FailToFind(const Requirement& requirement) const;
  void AppendWithNeeds(const PluginFile& plugin, std::vector<const PluginFile*> chain,
                       std::vector<const PluginFile*>& order) const;

  Strings folders_;
  std::vector<PluginFile> plugins_;
  std::vector<Refusal> refused_;
};

}  // namespace gs::framework
