// The requests that a text model holds, as its thread sees them.
#pragma once

#include "gearshift/draft/text.h"
#include "http/refusal.hpp"

namespace gs::serve {

class TextWork {
 public:
  virtual ~TextWork() = default;

  // Runs the model once, if there is anything to run.
  virtual gs_text_step Step() = 0;

  // No step follows.
  virtual void RefuseAll(const Refusal& refusal) = 0;

  // On the network's thread.
  virtual void UpdateMetrics() = 0;
};

}  // namespace gs::serve
