#include "feature_table.hpp"

#include <algorithm>
#include <array>
#include <span>

#include "gearshift/cpp/numbers.hpp"

namespace gs::feature {
namespace {

struct Field {
  const char* name;
  std::span<const char> bytes;

  bool is_terminated() const { return std::ranges::find(bytes, '\0') != bytes.end(); }
  bool is_empty() const { return bytes.front() == '\0'; }
};

std::array<Field, 6> FieldsOf(const gs_feature_record& record) {
  return {{{"name", record.name},
           {"compatibility", record.compatibility},
           {"version", record.version},
           {"component", record.component},
           {"component_version", record.component_version},
           {"info", record.info}}};
}

bool Addresses(std::string_view addressee, std::string_view us) {
  return addressee == "all" || addressee == us;
}

gs_feature_reason CompareVersions(uint64_t ours, uint64_t providers, bool is_compatible) {
  if (providers < ours) return GS_REASON_PROVIDER_TOO_OLD;
  if (providers == ours) return GS_REASON_SAME_VERSION;
  return is_compatible ? GS_REASON_NEWER_AND_COMPATIBLE : GS_REASON_NEWER_AND_INCOMPATIBLE;
}

}  // namespace

const char* Decision::reason_text() const {
  switch (reason) {
    case GS_REASON_SAME_VERSION: return "same version";
    case GS_REASON_NEWER_AND_COMPATIBLE: return "newer and compatible";
    case GS_REASON_NEWER_AND_INCOMPATIBLE: return "newer and incompatible";
    case GS_REASON_PROVIDER_TOO_OLD: return "provider too old";
    case GS_REASON_UNKNOWN_FEATURE: return "unknown feature";
    case GS_REASON_NOT_OFFERED: return "not offered";
    case GS_REASON_MALFORMED: return "malformed";
    case GS_REASON_QUERY_UNSUPPORTED: return "query unsupported";
    case GS_REASON_QUERY_FAILED: return "query failed";
    default: return "not initialised";
  }
}

std::optional<Note> FeatureTable::Add(const gs_feature_record& record, std::string_view release) {
  const std::array fields = FieldsOf(record);
  for (const Field& field : fields) {
    if (field.is_terminated()) continue;
    return DropAsMalformed(record, StrCat("its ", field.name, " is not terminated"));
  }
  if (!Addresses(record.component, "gearshift") || !Addresses(record.component_version, release)) {
    return Note{GS_LOG_DEBUG, StrCat("'", record.name, "' is meant for '", record.component,
                                     "', version '", record.component_version, "'")};
  }
  Offer offer{NumberFromText<uint64_t>(record.version),
              std::string_view(record.compatibility) == "1", record.info};
  if (!known_.contains(record.name)) {
    offers_[record.name] = std::move(offer);
    return Note{GS_LOG_WARNING, StrCat("this release does not know the feature '", record.name,
                                       "': ", record.info)};
  }
  for (const Field& field : fields) {
    if (field.is_empty()) return DropAsMalformed(record, StrCat("its ", field.name, " is empty"));
  }
  if (!offer.version) {
    return DropAsMalformed(record, StrCat("its version '", record.version, "' is not a number"));
  }
  offers_[record.name] = std::move(offer);
  return std::nullopt;
}

Note FeatureTable::DropAsMalformed(const gs_feature_record& record, std::string_view flaw) {
  const bool has_name = FieldsOf(record).front().is_terminated();
  if (has_name) malformed_.emplace(record.name);
  return {GS_LOG_ERROR,
          StrCat(has_name ? StrCat("'", record.name, "'") : "it", " is malformed: ", flaw)};
}

Decision FeatureTable::IsSupportFeature(std::string_view name) const {
  Decision decision{.reason = GS_REASON_UNKNOWN_FEATURE};
  const auto offer = offers_.find(name);
  if (offer != offers_.end()) {
    decision.provider_version = offer->second.version;
    decision.info = offer->second.info;
  }
  const auto ours = known_.find(name);
  if (ours == known_.end()) return decision;
  decision.version = ours->second;
  if (decision.provider_version) {
    decision.reason =
        CompareVersions(ours->second, *decision.provider_version, offer->second.is_compatible);
  } else {
    decision.reason = malformed_.contains(name) ? GS_REASON_MALFORMED : if_absent_;
  }
  return decision;
}

std::set<std::string> FeatureTable::Names() const {
  std::set<std::string> names;
  for (const auto& [name, version] : known_) names.insert(name);
  for (const auto& [name, offer] : offers_) names.insert(name);
  return names;
}

}  // namespace gs::feature
