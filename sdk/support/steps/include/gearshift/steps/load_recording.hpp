// --record-load: a step's routing counts on their way to a load store.
#pragma once

#include <memory>

#include "gearshift/cpp/step.hpp"
#include "gearshift/observer.h"

namespace gs {

// Does nothing unless the step was asked to record. It must outlive the session that it observes.
class LoadRecording {
 public:
  explicit LoadRecording(const StepCall& call);

  const gs_observer* observer() const;
  void EndWindow() const;

  // Also sets the result's `store`, which is null if nothing was to be recorded.
  void Save() const;

 private:
  StepCall call_;
  Feature<gs_load_recorder> recorder_;
  std::shared_ptr<gs_recording> recording_;
};

}  // namespace gs
