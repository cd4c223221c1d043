// --profile: a step's runs on their way to a trace file.
#pragma once

#include <memory>

#include "gearshift/profile.h"
#include "gearshift/steps/ranks.hpp"

namespace gs {

// Does nothing unless the step was asked for a profile. It must outlive the session that it
// observes.
class Profiling {
 public:
  // next, which may be null, still hears all that it would have.
  Profiling(const StepCall& call, const gs_observer* next);

  const gs_observer* observer() const;

  // Every rank calls these: as the ranks start, and when its runs are done.
  void Start() const;
  void Gather(Ranks& ranks) const;

  // For the leader. Sets the result's `profile`, which is null without one, and returns the
  // costliest operators as text.
  std::string Save() const;

 private:
  StepCall call_;
  const gs_observer* next_;
  Feature<gs_profiler> profiler_;
  std::shared_ptr<gs_profile> profile_;
};

}  // namespace gs
