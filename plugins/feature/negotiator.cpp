#include "negotiator.hpp"

#include <utility>

#include "query.hpp"
#include "report_step.hpp"

namespace gs::feature {
namespace {

Negotiator& NegotiatorOf(void* self) { return *static_cast<Negotiator*>(self); }

std::string BackendName(const char* backend) {
  Require(backend != nullptr, "the backend's name is null");
  return backend;
}

gs_status* IsSupportFeature(void* self, const char* backend, const char* feature,
                            gs_feature_decision* out) {
  return Guard([&] {
    Require(feature != nullptr, "the feature's name is null");
    RequireStruct(out);
    const Decision decision =
        NegotiatorOf(self).TableOf(BackendName(backend))->IsSupportFeature(feature);
    gs_feature_decision answer{.supported = decision.supported() ? 1 : 0,
                               .reason = decision.reason,
                               .reason_text = decision.reason_text()};
    decision.info.copy(answer.info, sizeof(answer.info) - 1);
    WriteStruct(answer, out);
  });
}

gs_status* WriteReport(void* self, const char* backend, gs_text_sink out) {
  return Guard([&] { Write(out, ReportText(NegotiatorOf(self), BackendName(backend))); });
}

}  // namespace

Negotiator::Outcome Negotiator::Negotiate(const std::string& backend) const {
  const auto provider = host_.Acquire<gs_backend>("backend." + backend, "1", GS_BACKEND_ID);
  Notes notes;
  KnownFeatures known = FindKnownFeatures(host_, notes);
  std::vector<gs_feature_record> records;
  gs_feature_reason if_absent = GS_REASON_NOT_OFFERED;
  if (const OwnedStatus failure(Guard([&] { records = QueryRecords(provider); })); failure) {
    const bool is_missing = failure->code == GS_UNSUPPORTED;
    if_absent = is_missing ? GS_REASON_QUERY_UNSUPPORTED : GS_REASON_QUERY_FAILED;
    notes.push_back({is_missing ? GS_LOG_WARNING : GS_LOG_ERROR,
                     StrCat("backend ", backend, ": optional features are off, since its query ",
                            is_missing ? "is unsupported: " : "failed: ", failure->message)});
  }

  auto table = std::make_shared<FeatureTable>(std::move(known), if_absent);
  for (size_t i = 0; i < records.size(); ++i) {
    if (const std::optional<Note> note = table->Add(records[i], host_.table()->release)) {
      notes.push_back({note->level, StrCat("backend ", backend, ": feature record ", i,
                                           " is dropped: ", note->text)});
    }
  }
  return {std::move(table), std::move(notes)};
}

void Negotiator::Init(const std::string& backend) {
  const Outcome outcome = Negotiate(backend);
  std::unique_lock lock(mutex_);
  const Outcome earlier = std::exchange(outcomes_[backend], outcome);
  lock.unlock();
  // Every model opens its backends, and the user needs to hear of each flaw once.
  if (outcome.notes == earlier.notes) return;
  for (const Note& note : outcome.notes) host_.Log(note.level, note.text);
}

std::shared_ptr<const FeatureTable> Negotiator::TableOf(const std::string& backend) const {
  {
    const std::lock_guard lock(mutex_);
    if (const auto found = outcomes_.find(backend); found != outcomes_.end()) {
      return found->second.table;
    }
  }
  Notes left_to_init;
  return std::make_shared<FeatureTable>(FindKnownFeatures(host_, left_to_init),
                                        GS_REASON_NOT_INITIALISED);
}

const gs_negotiator kNegotiatorTable = {
    .struct_size = sizeof(gs_negotiator),
    .init =
        [](void* self, const char* backend) {
          return Guard([&] { NegotiatorOf(self).Init(BackendName(backend)); });
        },
    .is_support_feature = IsSupportFeature,
    .report = WriteReport,
};

}  // namespace gs::feature
