// For dumps that have a file for each rank.
#pragma once

#include <string>
#include <vector>

namespace gs::hotspot {

struct RankFile {
  size_t rank = 0;
  std::string path;
  auto operator<=>(const RankFile&) const = default;
};

// Refuses a gap and a repeat, by name: a missing rank would look idle.
void RequireEachRankOnce(std::vector<RankFile> files);

}  // namespace gs::hotspot
