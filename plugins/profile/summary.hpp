// What all ranks' records add up to.
#pragma once

#include "gearshift/io/step_output.hpp"
#include "rank_record.hpp"

namespace gs::profile {

// See gs_profiler's save.
Json Summary(const Ranks& ranks);

// Each backend's negotiation.
Json FeatureReports(const RankRecord& record);

}  // namespace gs::profile
