// How much of a prompt a step may take on while others decode, so that their tokens keep coming.
#pragma once

#include <cstddef>

namespace gs::text {

// Work is counted in tokens at a prompt's start. A later one costs more, since it attends to more.
double WorkOfToken(size_t position);

// It times the steps, since a token's cost differs a hundredfold among models and devices.
class ChunkPace {
 public:
  struct Step {
    size_t decoding = 0;  // Sequences.
    double prompt_work = 0;
    double seconds = 0;
  };

  // Zero when it wants to time a step that only decodes.
  double Allowance(size_t decoding, size_t prompts) const;
  void Observe(const Step& step);

 private:
  bool IsLikeUsual(size_t decoding) const;

  Step usual_;  // It only decodes.
  size_t steps_since_usual_ = 0;
  double seconds_of_work_ = 0;
};

}  // namespace gs::text
