// Brings checked datasets from a temporary store into a user's.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "store/store.hpp"

namespace gs::hotspot {

// What a label already has is kept, and other data for it refused, except in these stages.
struct Replacing {
  std::set<std::string> stages;
  const char* advice = "";  // Ends the refusal.

  void AllowAll() { stages = {"prefill", "decode"}; }

  // `part` is "load" or "a placement".
  void CheckAllowed(const std::string& path, const Dataset& stored, const char* part) const;
};

// In one transaction. Returns the datasets that changed, as they are now.
std::vector<Dataset> MergeIntoStore(Host host, const std::string& path, const Store& source,
                                    const Replacing& replacing);

}  // namespace gs::hotspot
