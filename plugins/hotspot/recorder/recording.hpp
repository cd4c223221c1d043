// Gathers a running model's routing counts by stage, time window and layer.
#pragma once

#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "gearshift/cpp/expert_load.hpp"
#include "gearshift/observer.h"
#include "store/input.hpp"
#include "store/merge.hpp"

namespace gs::hotspot {

// One stage's counts. Only the first count of a layer allocates.
class RecordedStage {
 public:
  void Add(const gs_routing& routing);
  void EndWindow();

  bool empty() const { return open_.empty(); }
  void SendTo(const LoadSink& sink, const std::string& stage) const;

 private:
  using Window = std::map<size_t, std::vector<double>>;  // By node, then by expert.

  void CloseWindow();

  Window open_;
  bool open_has_load_ = false;
  std::vector<Window> closed_;
  size_t ends_per_window_ = 1;
  size_t ends_ = 0;
};

// Thread-safe.
class Recording : public gs_observer {
 public:
  // Without a chosen stage, sequences of one token count as decode, and longer ones as prefill.
  Recording(Host host, std::string store_path, Choice choice);

  void EndWindow();
  void Save();
  void AllowReplacing();

 private:
  void Count(const gs_routing& routing);

  Host host_;
  std::string store_path_;
  Choice choice_;
  std::vector<Dataset> earlier_;  // The label's load in the store, when the recording began.
  std::mutex mutex_;
  Replacing replacing_;
  RecordedStage prefill_;
  RecordedStage decode_;
  OwnedStatus failure_;
};

}  // namespace gs::hotspot
