// The gs_load_sink: the one place that checks what any reader gives.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "store/input.hpp"
#include "store/store.hpp"

namespace gs::hotspot {

inline constexpr const char* kDefaultLabel = "default";

class ImportSink : public gs_load_sink {
 public:
  // What is read from source goes into store, under the chosen label. A chosen stage names what the
  // source leaves unnamed, and drops what it names otherwise.
  ImportSink(Host host, Store& store, std::string source, Choice choice);
  ImportSink(const ImportSink&) = delete;
  ImportSink& operator=(const ImportSink&) = delete;

  // Checks what only the whole can show, and returns the warnings. It also fails if the reader
  // ignored a failure.
  std::vector<std::string> Finish();

 private:
  struct OpenLoad {
    std::optional<int64_t> id;  // None while a stage is being dropped.
    LoadMatrix sums;
    size_t windows = 0;
  };
  struct Found {
    std::optional<LoadShape> load;
    std::optional<Placement> placement;
  };

  template <typename Body>
  static gs_status* Enter(const gs_load_sink* sink, const Body& body) noexcept;

  void BeginLoad(const gs_load_shape* view);
  void AddWindow(const double* load);
  void SetPlacement(const char* named_stage, const gs_placement* view);
  void Warn(const std::string& message);
  void EndLoad();

  // Nothing if the stage is to be dropped.
  std::optional<std::string> KeptStage(const char* named_stage);

  Host host_;
  Store& store_;
  std::string source_;
  Choice choice_;
  ProgressLog progress_;

  std::optional<OpenLoad> open_;
  std::string open_stage_;
  std::map<std::string, Found> stages_;
  std::set<std::string> dropped_stages_;
  std::vector<std::string> idle_stages_;
  std::vector<std::string> warnings_;
  OwnedStatus failure_;
};

}  // namespace gs::hotspot
