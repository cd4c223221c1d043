// How many ranks share the CPUs of this one.
#pragma once

#include "gearshift/cpp/host.hpp"
#include "steps/ranks.hpp"

namespace gs::model {

// How many ranks, this one included, may use the same CPUs of one machine. Every rank calls it.
size_t RanksOnSameCpus(Ranks& ranks);

}  // namespace gs::model
