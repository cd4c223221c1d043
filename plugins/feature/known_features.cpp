#include "known_features.hpp"

#include "gearshift/cpp/abilities.hpp"
#include "gearshift/feature.h"

namespace gs::feature {
namespace {

void Register(const gs_optional_feature* feature, KnownFeatures& known) {
  constexpr size_t kRoom = sizeof(gs_feature_record::name);
  const std::string name(feature->name, strnlen(feature->name, kRoom));
  Require(!name.empty() && name.size() < kRoom, "a name has 1 to ", kRoom - 1, " bytes");
  Require(known.emplace(name, feature->version).second, "the name '", name, "' is taken");
}

}  // namespace

KnownFeatures FindKnownFeatures(Host host, Notes& notes) {
  KnownFeatures known = {{GS_FEATURE_ATTRIBUTES, 1}, {GS_FEATURE_MEMORY_ACCESS, 1}};
  for (const Ability ability : kEveryAbility) known.emplace(FeatureNameOf(ability), 1);
  for (const std::string& offer : host.FeatureNames(GS_OPTIONAL_FEATURE_ID)) {
    try {
      Register(host.Acquire<gs_optional_feature>(offer, nullptr, GS_OPTIONAL_FEATURE_ID).table,
               known);
    } catch (const Error& error) {
      notes.push_back({GS_LOG_WARNING, StrCat(offer, " is left out: ", error.what())});
    }
  }
  return known;
}

}  // namespace gs::feature
