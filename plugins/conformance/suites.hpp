// The suites, and what they are written with. A check is a function that throws if it fails.
#pragma once

#include <random>
#include <span>

#include "gearshift/conformance.h"
#include "gearshift/cpp/host.hpp"

namespace gs::conformance {

using Suite = std::span<const gs_check>;

Suite TableSuite();
Suite StepSuite();
Suite OperatorSuite();
Suite BackendSuite();
Suite AbilitySuite();
Suite ArchitectureSuite();
Suite LoadReaderSuite();
Suite PolicySuite();

class Subject {
 public:
  explicit Subject(const gs_check_subject* subject) : subject_(subject), random_(subject->seed) {}

  const gs_check_subject* operator->() const { return subject_; }
  Host host() const { return Host(subject_->host); }

  template <typename Table>
  Feature<Table> As() const {
    return {static_cast<const Table*>(subject_->feature->table), subject_->feature->self};
  }

  // With none, the check counts as skipped, and the user is told what a sample would be.
  std::span<const char* const> Samples(const char* kind) const {
    if (subject_->sample_count == 0) Skip(StrCat("give --sample, with ", kind));
    return {subject_->samples, subject_->sample_count};
  }

  template <typename... Parts>
  void Note(const Parts&... parts) const {
    subject_->note(subject_, StrCat(parts...).c_str());
  }
  void Skip(const std::string& reason) const { subject_->skip(subject_, reason.c_str()); }

  // From low to high, both included.
  size_t Draw(size_t low, size_t high) { return low + random_() % (high - low + 1); }

  const auto& Pick(const auto& choices) { return choices[Draw(0, std::size(choices) - 1)]; }

  std::string DrawBytes(size_t count) {
    std::string bytes(count, '\0');
    for (char& byte : bytes) byte = static_cast<char>(random_());
    return bytes;
  }

 private:
  const gs_check_subject* subject_;
  std::mt19937_64 random_;
};

template <void (*kBody)(Subject&)>
constexpr gs_check MakeCheck(const char* interface_id, const char* name, uint64_t flags = 0) {
  return {sizeof(gs_check), interface_id, name, flags, [](void*, const gs_check_subject* given) {
            return Guard([&] {
              Subject subject(given);
              kBody(subject);
            });
          }};
}

// Takes over a plugin's status.
inline OwnedStatus WellFormed(gs_status* status) {
  OwnedStatus owned(status);
  Require(
      !owned || (GS_HAS(gs_status, owned, code) && owned->message != nullptr && owned->code > 0),
      "it returned a status without a code or a message; use gs_status_new");
  return owned;
}

// The same. 0 for success.
inline gs_code CodeOf(gs_status* status) {
  const OwnedStatus failure = WellFormed(status);
  return failure ? failure->code : 0;
}

}  // namespace gs::conformance
