// --record-load for text. An MoE kernel sees only a list of tokens, and cannot tell one prompt of
// 16 from 16 sequences that decode. So its counts wait here until the step's stage is known.
#pragma once

#include <mutex>
#include <span>
#include <vector>

#include "gearshift/draft/text.h"
#include "gearshift/steps/load_recording.hpp"

namespace gs::text {

class StagedLoad : private gs_observer {
 public:
  explicit StagedLoad(const StepCall& call);

  // Null unless the step was asked to record.
  const gs_observer* observer() const { return recording_.observer() != nullptr ? this : nullptr; }

  // Takes the step that each rank has just run. They make one time window.
  void EndStep(std::span<const gs_text_step> steps);

  void Save() const { recording_.Save(); }

 private:
  struct Heard {
    size_t node_index;
    size_t tokens;
    std::vector<uint32_t> counts;
  };

  static void Hear(const gs_observer* observer, const gs_routing* routing) noexcept;

  LoadRecording recording_;
  mutable std::mutex mutex_;
  mutable std::vector<Heard> heard_;
};

}  // namespace gs::text
