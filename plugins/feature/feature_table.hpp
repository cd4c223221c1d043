// What one backend offers, and what follows from that for each feature.
#pragma once

#include <optional>
#include <set>

#include "gearshift/feature.h"
#include "known_features.hpp"

namespace gs::feature {

struct Decision {
  gs_feature_reason reason;
  std::optional<uint64_t> version;
  std::optional<uint64_t> provider_version;
  std::string info;

  bool supported() const {
    return reason == GS_REASON_SAME_VERSION || reason == GS_REASON_NEWER_AND_COMPATIBLE;
  }
  const char* reason_text() const;
};

class FeatureTable {
 public:
  // if_absent is the reason for a feature that is known, but has no record.
  FeatureTable(KnownFeatures known, gs_feature_reason if_absent)
      : known_(std::move(known)), if_absent_(if_absent) {}

  // Keeps the record, or says why it is dropped. release is ours.
  std::optional<Note> Add(const gs_feature_record& record, std::string_view release);

  Decision IsSupportFeature(std::string_view name) const;

  // Those that either side knows.
  std::set<std::string> Names() const;

 private:
  struct Offer {
    std::optional<uint64_t> version;
    bool is_compatible = false;
    std::string info;
  };

  Note DropAsMalformed(const gs_feature_record& record, std::string_view flaw);

  KnownFeatures known_;
  gs_feature_reason if_absent_;
  std::map<std::string, Offer, std::less<>> offers_;  // Unknown names too, for the report.
  std::set<std::string, std::less<>> malformed_;
};

}  // namespace gs::feature
