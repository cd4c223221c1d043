// The libraries on a search path, with their manifests parsed on demand.
#include "registry/plugin_index.hpp"

#include <filesystem>
#include <set>
#include <utility>

#include "base/paths.hpp"
#include "gearshift/cpp/error.hpp"

namespace gs::framework {
namespace {

// Each file's path as it was found, and as it is without links.
std::map<std::string, std::string> LibrariesIn(const std::string& folder, const Log& log) {
  const std::string canonical = CanonicalPath(folder);
  std::map<std::string, std::string> paths;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; entry != end;
       entry.increment(error)) {
    if (entry->path().extension() != ".so") continue;
    std::error_code ignored;
    paths[entry->path()] = entry->is_symlink(ignored)
                               ? CanonicalPath(entry->path())
                               : StrCat(canonical, '/', entry->path().filename().native());
  }
  if (error) log.Write(GS_LOG_WARNING, StrCat("plugin folder ", folder, ": ", error.message()));
  return paths;
}

bool HasText(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

// JSON may spell any letter as an escape, and a search of its text would then miss the word.
bool MayHideWords(std::string_view json) { return HasText(json, "\\u") || HasText(json, "\\/"); }

bool IsBetter(const Provider& a, const Provider& b) {
  if (a.plugin->folder != b.plugin->folder) return a.plugin->folder < b.plugin->folder;
  if (a.feature->version != b.feature->version) return a.feature->version > b.feature->version;
  return a.plugin != b.plugin ? a.plugin < b.plugin : a.feature < b.feature;  // In search order.
}

}  // namespace

PluginIndex::PluginIndex(const Strings& folders, const Log& log) {
  std::set<std::string> seen;
  for (size_t folder = 0; folder < folders.size(); ++folder) {
    for (const auto& [found_at, path] : LibrariesIn(folders[folder], log)) {
      if (seen.insert(path).second) entries_.push_back({found_at, path, folder});
    }
  }
  for (Entry& entry : entries_) {
    entry.unparsed = PeekAtManifest(entry.path);
    if (entry.unparsed.empty() || MayHideWords(entry.unparsed)) Parse(entry);
  }
}

std::vector<const PluginFile*> PluginIndex::Mentioning(std::string_view word) const {
  const std::lock_guard lock(mutex_);
  ParseThoseWith(word);
  std::vector<const PluginFile*> plugins;
  for (const Entry& entry : entries_) {
    if (entry.plugin) plugins.push_back(&*entry.plugin);
  }
  return plugins;
}

const std::vector<Provider>& PluginIndex::Providers(std::string_view name) const {
  static const std::vector<Provider> kNone;
  const std::lock_guard lock(mutex_);
  ParseThoseWith(name);  // So nothing that is parsed later can add to this list.
  const auto found = providers_.find(name);
  return found != providers_.end() ? found->second : kNone;
}

Strings PluginIndex::FeatureNames() const {
  const std::lock_guard lock(mutex_);
  ParseThoseWith("");
  return Collect(providers_, [](const auto& offers) { return offers.first; });
}

std::vector<Refusal> PluginIndex::Refused() const {
  const std::lock_guard lock(mutex_);
  ParseThoseWith("");
  std::vector<Refusal> refused;
  for (const Entry& entry : entries_) {
    if (!entry.plugin) refused.push_back({entry.found_at, entry.refusal});
  }
  return refused;
}

void PluginIndex::ParseThoseWith(std::string_view word) const {
  for (Entry& entry : entries_) {
    if (!entry.unparsed.empty() && HasText(entry.unparsed, word)) Parse(entry);
  }
}

void PluginIndex::Parse(Entry& entry) const {
  const std::string as_found = std::exchange(entry.unparsed, {});
  try {
    ElfContents contents = ReadElfFile(entry.path);
    // Earlier answers rest on that text. Loading refuses a file that was replaced since.
    if (!as_found.empty()) contents.manifest = as_found;
    PluginFile& plugin = entry.plugin.emplace(PluginFile::Inspect(entry.path, contents));
    plugin.folder = entry.folder;
    for (const Feature& feature : plugin.manifest.features) {
      std::vector<Provider>& offers = providers_[feature.name];
      const Provider offer{&plugin, &feature};
      offers.insert(std::ranges::upper_bound(offers, offer, IsBetter), offer);
    }
  } catch (const Error& refusal) {
    entry.refusal = refusal.what();
  }
}

}  // namespace gs::framework
