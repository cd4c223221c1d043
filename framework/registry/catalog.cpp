// The plugins on a search path, and the rules that choose among their features.
#include "registry/catalog.hpp"

#include <set>

#include "gearshift/cpp/error.hpp"

namespace gs::framework {
namespace {

Strings WithoutRepeats(const Strings& folders) {
  Strings distinct;
  for (const std::string& folder : folders) {
    if (!Contains(distinct, folder)) distinct.push_back(folder);
  }
  return distinct;
}

[[noreturn]] void FailForCycle(std::vector<const PluginFile*> chain) {
  chain.erase(chain.begin(), std::ranges::find(chain, chain.back()));
  const Strings names = Collect(chain, [](const PluginFile* p) { return p->manifest.name; });
  chain.pop_back();
  Fail(GS_FAILED_PRECONDITION, "plugins need each other in a cycle: ", Join(names, " -> "), " (",
       Join(Collect(chain, &PluginFile::path)), R"(); change one of their "needs" to "uses")");
}

}  // namespace

void Constraints::Pin(std::string_view pin) {
  const Requirement parsed = WithContext([&] { return Requirement::Parse(pin); }, "pin ", pin);
  Require(!parsed.versions.text().empty(), "a pin is FEATURE@RANGE, such as backend.cpu@=1.0, not ",
          Quote(pin));
  pins[parsed.name] = parsed.versions;
}

Catalog::Catalog(const Strings& folders, const Log& log, Constraints constraints)
    : constraints_(std::move(constraints)),
      folders_(WithoutRepeats(folders)),
      index_(folders_, log) {
  const std::optional<Lock>& lock = constraints_.lock;
  if (!lock) return;
  for (const PluginFile* plugin : Plugins()) {
    if (FindNamed(lock->plugins, plugin->manifest.name) != nullptr) {
      digests_[plugin] = Sha256OfFile(plugin->path);
    }
  }
}

Obstacle Catalog::ObstacleTo(const Provider& offer, const Requirement& requirement) const {
  const auto& [pins, lock] = constraints_;
  if (!requirement.versions.Holds(offer.feature->version)) return Obstacle::kVersion;
  const auto pin = pins.find(requirement.name);
  if (pin != pins.end() && !pin->second.Holds(offer.feature->version)) return Obstacle::kPin;
  if (!lock) return Obstacle::kNone;
  const auto digest = digests_.find(offer.plugin);
  return digest != digests_.end() && lock->Has(digest->second) ? Obstacle::kNone : Obstacle::kLock;
}

std::vector<Provider> Catalog::Eligible(const Requirement& requirement) const {
  std::vector<Provider> offers = Providers(requirement.name);
  std::erase_if(offers, [&](Provider p) { return ObstacleTo(p, requirement) != Obstacle::kNone; });
  return offers;
}

Provider Catalog::Choose(const Requirement& requirement) const {
  const std::vector<Provider> offers = Eligible(requirement);
  if (offers.empty()) FailToFind(requirement);
  const Provider best = offers.front();
  for (const auto& [plugin, feature] : offers) {
    const bool tied = plugin != best.plugin && plugin->folder == best.plugin->folder &&
                      feature->version == best.feature->version;
    Require(!tied, feature->name, " ", feature->version.ToString(), " is offered by both ",
            best.plugin->path, " and ", plugin->path,
            "; remove one, or move one to an earlier plugin folder");
  }
  return best;
}

std::optional<Provider> Catalog::Find(const Requirement& requirement) const {
  const std::vector<Provider> offers = Eligible(requirement);
  return offers.empty() ? std::nullopt : std::optional(offers.front());
}

Provider Catalog::Choose(const Requirement& requirement, std::string_view interface) const {
  const Provider best = Choose(requirement);
  for (const Provider& offer : Eligible(requirement)) {
    if (offer.plugin == best.plugin && offer.feature->interface == interface) return offer;
  }
  Fail(GS_INVALID_ARGUMENT, requirement.name, " in ", best.plugin->path, " implements ",
       best.feature->interface, ", not ", interface);
}

std::vector<Provider> Catalog::Implementing(std::string_view interface,
                                            std::string_view name_prefix) const {
  std::vector<Provider> chosen;
  for (const PluginFile* plugin :
       index_.Mentioning(name_prefix.empty() ? interface : name_prefix)) {
    for (const Feature& feature : plugin->manifest.features) {
      if (feature.interface != interface || !feature.name.starts_with(name_prefix)) continue;
      const std::vector<Provider> offers = Eligible({feature.name});
      const Provider best = (offers.empty() ? Providers(feature.name) : offers).front();
      if (best.plugin == plugin) chosen.push_back({plugin, &feature});
    }
  }
  return chosen;
}

std::optional<Provider> Catalog::HiddenBy(const Provider& offer) const {
  if (constraints_.pins.contains(offer.feature->name)) return std::nullopt;
  const std::vector<Provider> offers = Eligible({offer.feature->name});
  const auto is_a_rival = [&](const Provider& other) {
    return other.plugin->manifest.name != offer.plugin->manifest.name &&
           other.feature->version.major == offer.feature->version.major;
  };
  const auto own = std::ranges::find(offers, offer.feature, &Provider::feature);
  const auto rival = std::find_if(own, offers.end(), is_a_rival);
  return rival != offers.end() ? std::optional(*rival) : std::nullopt;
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
  if (is_cycle) FailForCycle(chain);
  for (const Requirement& need : plugin.manifest.needs) {
    const Provider provider = WithContext([&] { return Choose(need); }, "plugin ",
                                          plugin.manifest.name, " needs ", need.ToString());
    AppendWithNeeds(*provider.plugin, chain, order);
  }
  order.push_back(&plugin);
}

std::vector<const PluginFile*> Catalog::UsedBy(const Manifest& manifest) const {
  std::vector<Requirement> wanted = manifest.needs;
  wanted.insert(wanted.end(), manifest.uses.begin(), manifest.uses.end());
  for (const UsedInterface& used : manifest.used_interfaces) {
    for (const Provider& offer : Implementing(used.id)) {
      wanted.push_back({offer.feature->name, used.versions});
    }
  }
  std::vector<const PluginFile*> plugins;
  for (const Requirement& requirement : wanted) {
    if (!Eligible(requirement).empty()) plugins.push_back(Choose(requirement).plugin);
  }
  return plugins;
}

std::vector<const PluginFile*> Catalog::Reachable(std::vector<const PluginFile*> plugins) const {
  std::set<const PluginFile*> reached;
  while (!plugins.empty()) {
    const PluginFile* plugin = plugins.back();
    plugins.pop_back();
    if (!reached.insert(plugin).second) continue;
    const std::vector<const PluginFile*> used = UsedBy(plugin->manifest);
    plugins.insert(plugins.end(), used.begin(), used.end());
  }
  return {reached.begin(), reached.end()};
}

void Catalog::CheckConstraints() const {
  if (constraints_.lock) {
    const Lock& lock = *constraints_.lock;
    Strings faults = Collect(lock.plugins, [&](const auto& one) { return LockFault(lock, one); });
    std::erase(faults, "");
    if (!faults.empty()) {
      Fail(GS_INVALID_ARGUMENT, "the plugins are not those of ", lock.path, ":\n  ",
           Join(faults, "\n  "), DescribeSearch(), lock.HowToRenew());
    }
  }
  for (const auto& [name, versions] : constraints_.pins) {
    // A feature that the lock leaves out may be pinned, as long as nobody asks for it.
    const Requirement pin{name, versions};
    const auto meets = [&](Provider offer) { return pin.versions.Holds(offer.feature->version); };
    if (std::ranges::none_of(Providers(name), meets)) WithContext([&] { FailToFind(pin); }, "pin");
  }
}

// Empty if the plugin is there.
std::string Catalog::LockFault(const Lock& lock, const LockedPlugin& locked) const {
  std::string fault = "is missing";
  for (const auto& [plugin, digest] : digests_) {
    if (digest == locked.sha256) return "";
    if (plugin->manifest.name != locked.name || lock.Has(digest)) continue;
    fault = StrCat("has changed: ", plugin->path, " has the SHA-256 ", digest);
  }
  return StrCat(locked.name, ' ', locked.version, " (", locked.file, ") ", fault);
}

void Catalog::CheckStillLocked(const PluginFile& plugin) const {
  const std::optional<Lock>& lock = constraints_.lock;
  if (lock && !lock->Has(Sha256OfFile(plugin.path))) {
    Fail(GS_INVALID_ARGUMENT, "it has changed, and is not in ", lock->path, lock->HowToRenew());
  }
}

void Catalog::FailToFind(const Requirement& requirement) const {
  const auto& [pins, lock] = constraints_;
  std::string message = "no plugin offers " + requirement.ToString();
  Strings found;
  bool pin_is_in_the_way = false;
  for (const Provider& offer : Providers(requirement.name)) {
    const Obstacle obstacle = ObstacleTo(offer, requirement);
    if (lock && obstacle == Obstacle::kLock) {
      Fail(GS_INVALID_ARGUMENT, requirement.ToString(), " is offered by ", offer.plugin->path,
           ", which is not in ", lock->path, lock->HowToRenew(),
           "\n  a lock holds the plugins that steps name, and their \"needs\" and \"uses\"");
    }
    pin_is_in_the_way = pin_is_in_the_way || obstacle == Obstacle::kPin;
    found.push_back(StrCat(offer.feature->version.ToString(), " in ", offer.plugin->path));
  }
  if (pin_is_in_the_way) {
    message += StrCat(" within its pin, ", pins.at(requirement.name).text(), "; change the pin");
  }
  if (found.empty()) {
    message += " in any version" + Suggest(requirement.name, index_.FeatureNames());
  } else {
    message += "; found version " + Join(found);
  }
  Fail(GS_NOT_FOUND, message, DescribeSearch());
}

std::string Catalog::DescribeSearch() const {
  std::string text = "\n  searched: " + (folders_.empty() ? "no folder" : Join(folders_));
  if (const std::vector<Refusal> refused = Refused(); !refused.empty()) {
    text += StrCat("\n  refused: ", Join(Collect(refused, &Refusal::path)),
                   " (`gearshift plugins list` says why)");
  }
  return text;
}

}  // namespace gs::framework
