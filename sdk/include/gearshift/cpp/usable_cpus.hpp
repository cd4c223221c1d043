// How many threads this process can keep busy, by its affinity mask and its control groups.
#pragma once

#include <sched.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <fstream>
#include <optional>
#include <string>

#include "gearshift/cpp/control_groups.hpp"

namespace gs {
namespace detail {

// No limit is written as "max" in version 2, and as -1 in version 1.
inline std::optional<size_t> CpuQuotaOfGroup(const std::string& folder) {
  int64_t quota = 0;
  int64_t period = 0;
  if (!(std::ifstream(folder + "/cpu.max") >> quota >> period)) {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return (quota - 1) / period + 1;
}

}  // namespace detail

// The tightest quota of this process's control group and its ancestors, rounded up to whole CPUs.
// It reads versions 1 and 2, from the /proc and /sys that are under root.
inline std::optional<size_t> CpuQuota(const std::string& root = "") {
  std::optional<size_t> tightest;
  VisitControlGroups(root, "cpu", [&](const std::string& folder) {
    const std::optional<size_t> quota = detail::CpuQuotaOfGroup(folder);
    if (quota && (!tightest || *quota < *tightest)) tightest = quota;
  });
  return tightest;
}

// The size of the affinity mask, or the quota if that is less. It reads files, so ask once.
inline size_t UsableCpus() {
  std::array<cpu_set_t, 16> mask{};  // One alone is too short beyond 1024 CPUs.
  if (sched_getaffinity(0, sizeof(mask), mask.data()) != 0) return 1;
  return std::min<size_t>(CPU_COUNT_S(sizeof(mask), mask.data()), CpuQuota().value_or(SIZE_MAX));
}

// The threads that a run gets by default, at least 1. Each side stream brings a thread of its own,
// for which a CPU is left free.
inline size_t ThreadsBesideStreams(size_t cpus, size_t streams) {
  return std::max(cpus, streams) - (streams - 1);
}

}  // namespace gs
