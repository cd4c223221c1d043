// How many threads a rank takes when the user names no number.
#pragma once

#include "gearshift/cpp/host.hpp"
#include "steps/ranks.hpp"

namespace gs::model {

// Ranks that may use the same CPUs of one machine divide them evenly, and each gets one at least.
// Every rank calls it.
size_t ShareOfCpus(Host host, Ranks& ranks);

}  // namespace gs::model
