// The frequencies of rotary positions, for each kind of scaling that transformers has.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "builder/settings.hpp"

namespace gs::checkpoint {

struct Rope {
  std::string kind;
  std::vector<float> frequencies;
  double magnitude = 1;
  double all_dimensions_scale = 1;
  // The context that the scaling is made for, if it names one.
  double reach = 0;
  // Beyond this many tokens, transformers changes the frequencies of the tokens before too, so that
  // no keys could be kept. 0: it never does.
  double limit = 0;
};

// Takes both of transformers' layouts: rope_parameters, or rope_theta and rope_scaling.
Rope ReadRope(Settings& settings, int64_t head_size, bool has_window);

}  // namespace gs::checkpoint
