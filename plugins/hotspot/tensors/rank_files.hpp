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

// As many of a file's first bytes as a reader is given to judge it by. Empty if it cannot be read.
std::string ReadHead(const std::string& path);

}  // namespace gs::hotspot
