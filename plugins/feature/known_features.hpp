// Our side of the negotiation: Gearshift's own features, and those that other plugins register.
#pragma once

#include <map>

#include "gearshift/cpp/host.hpp"
#include "note.hpp"

namespace gs::feature {

using KnownFeatures = std::map<std::string, uint64_t, std::less<>>;  // Our version of each.

// A registration that is wrong leaves a note, and never affects the others.
KnownFeatures FindKnownFeatures(Host host, Notes& notes);

}  // namespace gs::feature
