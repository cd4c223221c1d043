// The tracer: keeps events up to a limit, and totals without one.
#pragma once

#include <limits>
#include <mutex>
#include <span>

#include "details.hpp"
#include "rank_record.hpp"

struct gs_site {
  uint32_t index;
  bool has_traffic;
  size_t part_count;
};

namespace gs::profile {

// Thread-safe.
class Recorder : public gs_tracer {
 public:
  Recorder(Host host, gs_options options);

  void Mark();

  // Throws if anything could not be recorded.
  RankRecord Snapshot() const;

 private:
  static constexpr int64_t kNever = std::numeric_limits<int64_t>::max();

  // The bodies of the tracer's functions.
  gs_site* AddSite(const gs_site_info& info);
  void KernelRan(const gs_site* site, const gs_node* node, size_t workspace_bytes, gs_span span);
  void ModelRan(const char* entry, const gs_tensor* inputs, size_t input_count, gs_span span);
  void ExpertsRan(size_t node_index, const int64_t* expert_ns, size_t expert_count, gs_span span);
  void Waited(gs_span span);

  // Calls one of the last four under the lock, and keeps its failure.
  template <auto kMember, typename... Arguments>
  static void Hear(const gs_tracer* tracer, Arguments... arguments);

  // Counts the event as dropped if there is none.
  bool HasRoomFor(const gs_span& span);

  size_t max_events_;

  mutable std::mutex mutex_;  // Guards all below.
  DetailChooser details_;
  std::map<Site, gs_site> sites_;
  std::map<RunKind, uint32_t> run_kinds_;
  RankRecord record_;
  int64_t full_since_ns_ = kNever;
  OwnedStatus failure_;
};

}  // namespace gs::profile
