// The libraries on a search path. All manifests are read at once, but a file is inspected only when
// a question could concern it, so that a start costs little for each plugin that it does not need.
// No answer ever changes, and any number of threads may ask.
#pragma once

#include <map>
#include <mutex>
#include <optional>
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

class PluginIndex {
 public:
  // The folders are canonical, and in search order.
  PluginIndex(const Strings& folders, const Log& log);

  // In search order, each plugin whose manifest has the word in a name or an id, and maybe others.
  std::vector<const PluginFile*> Mentioning(std::string_view word) const;

  // Every offer of a name, best first: by folder, and within a folder by version.
  const std::vector<Provider>& Providers(std::string_view name) const;

  Strings FeatureNames() const;
  std::vector<Refusal> Refused() const;

 private:
  struct Entry {
    std::string found_at;
    std::string path;  // Canonical.
    size_t folder;
    std::string unparsed;  // Its manifest, until that is parsed.
    std::optional<PluginFile> plugin;
    std::string refusal;
  };

  void ParseThoseWith(std::string_view word) const;
  void Parse(Entry& entry) const;

  mutable std::mutex mutex_;
  mutable std::vector<Entry> entries_;
  mutable std::map<std::string_view, std::vector<Provider>> providers_;
};

}  // namespace gs::framework
