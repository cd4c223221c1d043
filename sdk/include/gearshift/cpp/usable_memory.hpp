// How much more memory this process can fill, by the machine's and by its control groups' limits.
#pragma once

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <string>

#include "gearshift/cpp/control_groups.hpp"

namespace gs {
namespace detail {

// From a file of lines such as "MemAvailable: 1024 kB".
inline uint64_t NamedAmount(const std::string& path, const std::string& name, uint64_t otherwise) {
  std::ifstream file(path);
  uint64_t amount = 0;
  for (std::string word; file >> word;) {
    if (word == name && file >> amount) return amount;
  }
  return otherwise;
}

// Files that are only cached do not count as used. No limit is "max" in version 2.
inline uint64_t MemoryLeftInGroup(const std::string& folder) {
  uint64_t limit = 0;
  if (!(std::ifstream(folder + "/memory.max") >> limit) &&
      !(std::ifstream(folder + "/memory.limit_in_bytes") >> limit)) {
    return UINT64_MAX;
  }
  const std::string statistics = folder + "/memory.stat";
  const uint64_t used = NamedAmount(statistics, "anon", NamedAmount(statistics, "total_rss", 0));
  return limit - std::min(limit, used);
}

}  // namespace detail

// In bytes, without swap. It reads files, from the /proc and /sys that are under root, so ask once.
inline uint64_t UsableMemory(const std::string& root = "") {
  uint64_t least = detail::NamedAmount(root + "/proc/meminfo", "MemAvailable:", UINT64_MAX >> 11)
                   << 10;
  VisitControlGroups(root, "memory", [&](const std::string& folder) {
    least = std::min(least, detail::MemoryLeftInGroup(folder));
  });
  return least;
}

}  // namespace gs
