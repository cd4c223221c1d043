// Which experts a load store shows to be the busiest.
#pragma once

#include <string>
#include <vector>

#include "gearshift/cpp/host.hpp"

namespace gs::gpu {

// For each MoE layer in the store, all its experts, the hottest first. Decoding counts where the
// store has both stages, since that is when memory bandwidth decides. The label may be empty.
std::vector<std::vector<size_t>> RankExperts(Host host, std::string_view store,
                                             std::string_view label);

}  // namespace gs::gpu
