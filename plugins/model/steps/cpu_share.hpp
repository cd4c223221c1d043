// How many threads a run takes when the user names no number.
#pragma once

#include "gearshift/cpp/host.hpp"
#include "steps/ranks.hpp"

namespace gs::model {

// How many ranks, this one included, may use the same CPUs of one machine. Every rank calls it.
size_t RanksOnSameCpus(Ranks& ranks);

// Such ranks divide the CPUs evenly. Within a rank, the streams share one pool of threads, and each
// side stream brings a thread of its own, for which a CPU is left free. At least 1.
size_t DefaultThreads(size_t ranks_on_same_cpus, size_t streams);

}  // namespace gs::model
