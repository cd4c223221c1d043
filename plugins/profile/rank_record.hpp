// All that one process has recorded.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "gearshift/profile.h"

namespace gs::profile {

// Where a node's kernel is launched.
struct Site {
  std::string node;
  std::string op;
  std::string backend;
  std::string variant;
  size_t stream = 0;
  size_t part_count = 1;
  std::string attributes;  // A JSON object, or empty unless they were negotiated.
  bool has_traffic = false;

  auto operator<=>(const Site&) const = default;
};

struct Traffic {
  uint64_t bytes_read = 0;
  uint64_t bytes_written = 0;

  double GigabytesPerSecond(int64_t ns) const;
};

struct Totals {
  uint64_t calls = 0;
  int64_t ns = 0;
  Traffic traffic;

  Totals& operator+=(const Totals& other);
};

struct Event {
  enum class Kind : uint32_t { kRun, kKernel, kExperts, kWait };

  Kind kind;
  uint32_t subject;  // An index into run_kinds or sites; for experts, the node's index.
  gs_span span;
  Traffic traffic;
  uint64_t workspace_bytes;

  int64_t ns() const { return span.end_ns - span.begin_ns; }
};

struct RunKind {
  std::string entry;
  std::string shapes;

  auto operator<=>(const RunKind&) const = default;
};

struct RankRecord {
  // Processes with equal names read one clock. Others are aligned by the time of their mark.
  std::string clock_name;
  int64_t mark_ns = 0;

  std::map<std::string, std::string> reports;  // Of each backend's negotiation, as JSON.
  std::vector<Site> sites;
  std::vector<RunKind> run_kinds;
  std::vector<Event> events;
  uint64_t dropped_events = 0;

  // These count the dropped events too.
  Totals runs;
  Totals waits;
  std::vector<Totals> site_totals;
  std::map<size_t, std::vector<int64_t>> expert_ns;  // By the node's index.

  // For the way to rank 0.
  std::string Pack() const;
  static RankRecord Unpack(std::string_view bytes);
};

using Ranks = std::map<size_t, RankRecord>;

}  // namespace gs::profile
