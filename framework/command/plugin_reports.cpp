// `plugins list` and `plugins explain`. Both work from manifests, and load no plugin.
#include "command/plugin_reports.hpp"

#include <dlfcn.h>

#include "gearshift/cpp/error.hpp"
#include "gearshift/io/columns.hpp"
#include "steps/table.hpp"

namespace gs::framework {
namespace {

// Why an offer is, or is not, the one that a requirement gets.
std::string Verdict(const Catalog& catalog, const Requirement& requirement, const Provider& offer) {
  switch (catalog.ObstacleTo(offer, requirement)) {
    case Obstacle::kVersion: return "not the version asked for";
    case Obstacle::kPin: return "not the pinned version";
    case Obstacle::kLock: return "not in the lock";
    case Obstacle::kNone: break;
  }
  Provider best{};
  if (const OwnedStatus tie{Guard([&] { best = catalog.Choose(requirement); })}) {
    return "not chosen: the best offers are tied";
  }
  if (best.plugin == offer.plugin) return "chosen";
  return best.plugin->folder < offer.plugin->folder ? "shadowed by an earlier folder"
                                                    : "shadowed by a higher version";
}

std::string ReasonForChoice(const Catalog& catalog, const Requirement& requirement) {
  const std::vector<Provider>& offers = catalog.Providers(requirement.name);
  const auto rivals = std::ranges::count_if(offers, [&](const Provider& offer) {
    return catalog.ObstacleTo(offer, requirement) == Obstacle::kNone;
  });
  if (rivals > 1) return "the highest acceptable version in the earliest folder that has one";
  return offers.size() > 1 ? "the only acceptable offer" : "the only offer";
}

Strings MissingLibraries(const Feature& feature) {
  Strings reasons;
  for (const std::string& name : feature.libraries) {
    if (dlopen(name.c_str(), RTLD_LAZY | RTLD_LOCAL) == nullptr) reasons.emplace_back(dlerror());
  }
  return reasons;
}

Json RefusedFiles(const Catalog& catalog) {
  Json files = Json::array();
  for (const auto& [path, reason] : catalog.Refused()) {
    files.push_back({{"path", path}, {"reason", reason}});
  }
  return files;
}

void ListPlugin(const Catalog& catalog, const PluginFile& plugin, Json& list, std::string& text) {
  const Manifest& manifest = plugin.manifest;
  Json entry = {{"name", manifest.name},
                {"version", manifest.version},
                {"path", plugin.path},
                {"summary", manifest.summary},
                {"features", Json::array()}};
  std::vector<Strings> rows;
  for (const Feature& feature : manifest.features) {
    const std::string verdict = Verdict(catalog, {feature.name}, {&plugin, &feature});
    entry["features"].push_back({{"name", feature.name},
                                 {"version", feature.version.ToString()},
                                 {"interface", feature.interface},
                                 {"verdict", verdict}});
    rows.push_back({feature.name, feature.version.ToString(),
                    verdict == "chosen" ? feature.summary : StrCat('(', verdict, ')')});
  }
  text += StrCat(manifest.name, ' ', manifest.version, "  ", plugin.path, '\n',
                 Indent(AlignColumns(rows)));
  if (const OwnedStatus unmet{Guard([&] { catalog.LoadOrder(plugin); })}) {
    entry["cannot_load"] = unmet->message;
    text += Indent(StrCat("cannot load: ", unmet->message, '\n'));
  }
  text += '\n';
  list.push_back(entry);
}

}  // namespace

void ListPlugins(const Catalog& catalog, Outcome& outcome) {
  Json plugins = Json::array();
  std::string text;
  for (const PluginFile* plugin : catalog.Plugins()) ListPlugin(catalog, *plugin, plugins, text);
  for (const auto& [path, reason] : catalog.Refused()) {
    text += StrCat("refused ", path, "\n  ", reason, "\n\n");
  }
  outcome.result = {
      {"plugins", plugins}, {"refused", RefusedFiles(catalog)}, {"folders", catalog.folders()}};
  outcome.summary = StrCat(text, "searched:\n", Indent(Join(catalog.folders(), "\n")));
}

void ExplainFeature(const Catalog& catalog, const std::string& feature, Outcome& outcome) {
  const Requirement requirement = Requirement::Parse(feature);
  // With no candidate, the error says all that there is to say.
  if (catalog.Providers(requirement.name).empty()) catalog.Choose(requirement);
  Json& result = outcome.result;
  result = {{"feature", requirement.name}, {"candidates", Json::array()}};
  if (const auto& pins = catalog.constraints().pins; pins.contains(requirement.name)) {
    result["pin"] = pins.at(requirement.name).text();
  }
  for (const Provider& offer : catalog.Providers(requirement.name)) {
    result["candidates"].push_back({{"version", offer.feature->version.ToString()},
                                    {"interface", offer.feature->interface},
                                    {"verdict", Verdict(catalog, requirement, offer)},
                                    {"path", offer.plugin->path}});
  }
  // Their manifests cannot be trusted, so any of them may be the one that the user is after.
  result["refused"] = RefusedFiles(catalog);
  const PluginFile& chosen = *catalog.Choose(requirement).plugin;
  result["chosen"] = chosen.path;
  result["reason"] = ReasonForChoice(catalog, requirement);
  const Strings order =
      Collect(catalog.LoadOrder(chosen), [](const PluginFile* p) { return p->manifest.name; });
  result["load_order"] = order;
  result["uses"] = Json::array();
  for (const Requirement& use : chosen.manifest.uses) {
    const OwnedStatus absent(Guard([&] { catalog.Choose(use); }));
    result["uses"].push_back({{"feature", use.ToString()}, {"present", !absent}});
  }
  result["missing_libraries"] = MissingLibraries(*catalog.Choose(requirement).feature);
  result["folders"] = catalog.folders();
}

}  // namespace gs::framework
