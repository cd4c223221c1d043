// Reads cache sizes, the affinity mask and control group quotas on Linux.
#include "backend/machine.hpp"

#include <sched.h>

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <vector>

namespace gs::cpu {
namespace {

// The first value in a file; empty or zero if it has none.
template <typename T>
T ReadFirst(const std::string& path) {
  T value{};
  std::ifstream(path) >> value;
  return value;
}

Caches ReadCaches() {
  Caches caches;
  for (int index = 0;; ++index) {
    const std::string folder = "/sys/devices/system/cpu/cpu0/cache/index" + std::to_string(index);
    const int level = ReadFirst<int>(folder + "/level");
    if (level == 0) return caches;
    const size_t bytes = ReadFirst<size_t>(folder + "/size") << 10;  // Such as "48K".
    if (bytes == 0 || ReadFirst<std::string>(folder + "/type") == "Instruction") continue;
    if (level == 1) caches.level1_bytes = bytes;
    if (level == 2) caches.level2_bytes = bytes;
  }
}

size_t AffinityCount() {
  std::vector<cpu_set_t> mask(16);  // One cpu_set_t alone is too short beyond 1024 processors.
  const size_t bytes = mask.size() * sizeof(cpu_set_t);
  return sched_getaffinity(0, bytes, mask.data()) == 0 ? CPU_COUNT_S(bytes, mask.data()) : 1;
}

// No limit is written as "max" in version 2, and as -1 in version 1.
std::optional<size_t> QuotaOfGroup(const std::string& folder) {
  int64_t quota = 0;
  int64_t period = 0;
  if (!(std::ifstream(folder + "/cpu.max") >> quota >> period)) {
    quota = ReadFirst<int64_t>(folder + "/cpu.cfs_quota_us");
    period = ReadFirst<int64_t>(folder + "/cpu.cfs_period_us");
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return (quota - 1) / period + 1;
}

}  // namespace

Caches DetectCaches() {
  static const Caches kCaches = ReadCaches();
  return kCaches;
}

size_t UsableProcessorCount() {
  return std::min(AffinityCount(), ProcessorQuota().value_or(SIZE_MAX));
}

std::optional<size_t> ProcessorQuota(const std::string& root) {
  std::optional<size_t> tightest;
  std::ifstream groups(root + "/proc/self/cgroup");
  std::string id;
  std::string controllers;  // Empty in version 2.
  std::string group;
  while (std::getline(groups, id, ':') && std::getline(groups, controllers, ':') &&
         std::getline(groups, group)) {
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos) {
      continue;
    }
    const std::string mount =
        root + (controllers.empty() ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu");
    // The walk ends at the mount itself, which is where a container sees its own group.
    for (size_t length = group.size(); length != std::string::npos; length = group.rfind('/')) {
      group.resize(length);
      const std::optional<size_t> quota = QuotaOfGroup(mount + group);
      if (quota && (!tightest || *quota < *tightest)) tightest = quota;
    }
  }
  return tightest;
}

}  // namespace gs::cpu
