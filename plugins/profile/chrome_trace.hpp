// Chrome's trace event format: a process for each rank, and a thread for each of its streams.
#pragma once

#include "rank_record.hpp"

namespace gs::profile {

// Rank 0 is among them, and its clock is the trace's.
std::string ChromeTrace(const Ranks& ranks);

}  // namespace gs::profile
