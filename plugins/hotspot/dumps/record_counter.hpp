// Adds up JSON records: the experts that tokens chose, or counts.
#pragma once

#include <map>
#include <string>

#include "arrays/expert_windows.hpp"
#include "dumps/json_file.hpp"
#include "dumps/sparse_load.hpp"

namespace gs::hotspot {

inline constexpr std::string_view kRecordLayerKeys[] = {"layer", "layer_id", "layer_idx",
                                                        "layer_index"};
inline constexpr std::string_view kRecordExpertKeys[] = {"expert", "expert_id", "expert_idx"};
inline constexpr std::string_view kRecordRouteKeys[] = {"topk_ids", "topk_experts", "expert_ids",
                                                        "selected_experts"};
inline constexpr std::string_view kRecordVagueKey = "experts";  // Their ids, or their counts.

class RecordCounter {
 public:
  RecordCounter(const LoadSource& source, const LoadSink& sink)
      : source_(source), sink_(sink), load_(source, sink) {}

  void Add(const JsonValue& record);
  void Send();

 private:
  // These return false for a record of another kind.
  bool AddReply(const JsonValue& reply);
  bool AddOwnRecord(const JsonValue& record);
  bool AddOneCount(const JsonValue& record, const JsonValue& count);

  std::string KeyOfLoad(const JsonValue& record) const;
  bool HoldsCounts(const JsonValue& list, const std::string& key) const;
  size_t WindowOf(const JsonValue& record, bool is_whole_window = false);
  void AddCounts(const JsonValue& record, const JsonValue& list);
  void AddRoutes(const JsonValue& record, const JsonValue& routes, gs_load_contents order);
  void AddRoutesOfLayer(uint32_t layer, const JsonValue& routes);
  void AddEncodedRoutes(const JsonValue& routes, gs_load_contents order);
  void AddArray(const JsonValue& place, ExpertWindows ids, gs_load_contents order);

  const LoadSource& source_;
  const LoadSink& sink_;
  SparseLoad load_;
  std::map<std::string, size_t> windows_;  // By the step's text.
  bool has_records_ = false;
  bool has_skipped_ = false;
  size_t list_length_ = 0;  // Of every list of counts.
};

}  // namespace gs::hotspot
