// The plugins on a search path, and the rules that choose among their features.
#include "registry/catalog.hpp"

#include <filesystem>
#include <set>

#include "base/paths.hpp"
#include "gearshift/cpp/error.hpp"

namespace gs::framework {
namespace {

std::set<std::string> LibrariesIn(const std::string& folder, std::error_code& error) {
  std::set<std::string> paths;
  for (std::filesystem::directory_iterator entry(folder, error), end; entry != end;
       entry.increment(error)) {
    if (entry->path().extension() == ".so") paths.insert(entry->path());
  }
  return paths;
}

}  // namespace

Catalog::Catalog(const Strings& folders, const Log& log) {
  for (const std::string& folder : folders) {
    if (Contains(folders_, folder)) continue;
    folders_.push_back(folder);
    ScanFolder(folders_.size() - 1, log);
  }
}

void Catalog::ScanFolder(size_t folder, const Log& log) {
  std::error_code error;
  for (const std::string& name : LibrariesIn(folders_[folder], error)) {
    const std::string path = CanonicalPath(name);
    if (Contains(Collect(plugins_, &PluginFile::path), path)) continue;
    try {
      plugins_.emplace_back(PluginFile::Inspect(path)).folder = folder;
    } catch (const Error& refusal) {
      refused_.push_back({name, refusal.what()});
      log.Write(GS_LOG_DEBUG, StrCat("refused ", name, ": ", refusal.what()));
    }
  }
  if (error) {
    log.Write(GS_LOG_WARNING, StrCat("plugin folder ", folders_[folder], ": ", error.message()));
  }
}

std::vector<Provider> Catalog::Providers(std::string_view name) const {
  std::vector<Provider> providers;
  for (const PluginFile& plugin : plugins_) {
    for (const Feature& feature : plugin.manifest.features) {
      if (feature.name == name) providers.push_back({&plugin, &feature});
    }
  }
  std::ranges::sort(providers, [](const Provider& a, const Provider& b) {
    if (a.plugin->folder != b.plugin->folder) return a.plugin->folder < b.plugin->folder;
    if (a.feature->version != b.feature->version) return a.feature->version > b.feature->version;
    return a.plugin != b.plugin ? a.plugin < b.plugin
                                : a.feature < b.feature;  // As they were read.
  });
  return providers;
}

Provider Catalog::Choose(const Requirement& requirement) const {
  std::vector<Provider> providers = Providers(requirement.name);
  std::erase_if(providers, [&](Provider p) { return !requirement.Accepts(p.feature->version); });
  if (providers.empty()) FailToFind(requirement);
  const Provider best = providers.front();
  for (const auto& [plugin, feature] : providers) {
    const bool tied = plugin != best.plugin && plugin->folder == best.plugin->folder &&
                      feature->version == best.feature->version;
    Require(!tied, feature->name, " ", feature->version.ToString(), " is offered by both ",
            best.plugin->path, " and ", plugin->path,
            "; remove one, or move one to an earlier plugin folder");
  }
  return best;
}

Provider Catalog::Choose(const Requirement& requirement, std::string_view interface) const {
  const Provider best = Choose(requirement);
  for (const Feature& feature : best.plugin->manifest.features) {
    if (feature.name == requirement.name && feature.interface == interface &&
        requirement.Accepts(feature.version)) {
      return {best.plugin, &feature};
    }
  }
  Fail(GS_INVALID_ARGUMENT, requirement.name, " in ", best.plugin->path, " implements ",
       best.feature->interface, ", not ", interface);
}

std::vector<Provider> Catalog::Implementing(std::string_view interface) const {
  std::vector<Provider> chosen;
  for (const PluginFile& plugin : plugins_) {
    for (const Feature& feature : plugin.manifest.features) {
      if (feature.interface == interface && Providers(feature.name).front().plugin == &plugin) {
        chosen.push_back({&plugin, &feature});
      }
    }
  }
  return chosen;
}

std::vector<const PluginFile*> Catalog::LoadOrder(const PluginFile& plugin) const {
  std::vector<const PluginFile*> order;
  AppendWithNeeds(plugin, {}, order);
  return order;
}

void Catalog::AppendWithNeeds(const PluginFile& plugin, std::vector<const PluginFile*> chain,
                              std::vector<const PluginFile*>& order) const {
  if (Contains(order, &plugin)) return;
  const bool is_cycle = Contains(chain, &plugin);
  chain.push_back(&plugin);
  if (is_cycle) {
    const Strings names = Collect(chain, [](const PluginFile* p) { return p->manifest.name; });
    Fail(GS_FAILED_PRECONDITION, "plugins need each other in a cycle: ", Join(names, " -> "),
         "; change one of their \"needs\" to \"uses\"");
  }
  for (const Requirement& need : plugin.manifest.needs) {
    const Provider provider = WithContext([&] { return Choose(need); }, "plugin ",
                                          plugin.manifest.name, " needs ", need.ToString());
    AppendWithNeeds(*provider.plugin, chain, order);
  }
  order.push_back(&plugin);
}

void Catalog::FailToFind(const Requirement& requirement) const {
  std::string message = "no plugin offers " + requirement.ToString();
  const Strings found = Collect(Providers(requirement.name), [](const Provider& provider) {
    return StrCat(provider.feature->version.ToString(), " in ", provider.plugin->path);
  });
  if (!found.empty()) {
    message += "; found version " + Join(found);
  } else {
    Strings names;
    for (const PluginFile& plugin : plugins_) {
      for (const Feature& feature : plugin.manifest.features) names.push_back(feature.name);
    }
    message += " in any version" + Suggest(requirement.name, names);
  }
  Fail(GS_NOT_FOUND, message, DescribeSearch());
}

std::string Catalog::DescribeSearch() const {
  std::string text = "\n  searched: " + (folders_.empty() ? "no folder" : Join(folders_));
  if (!refused_.empty()) {
    text += StrCat("\n  refused: ", Join(Collect(refused_, &Refusal::path)),
                   " (`gearshift plugins list` says why)");
  }
  return text;
}

}  // namespace gs::framework
