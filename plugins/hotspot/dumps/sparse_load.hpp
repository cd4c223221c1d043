// Load that comes piece by piece: single counts, or the experts that single tokens chose.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "gearshift/cpp/expert_load.hpp"

namespace gs::hotspot {

// Its errors leave naming the place to the caller.
class SparseLoad {
 public:
  static constexpr int32_t kHighestId = 65535;

  SparseLoad(const LoadSource& source, const LoadSink& sink) : source_(source), sink_(sink) {}

  // True if that window had load there already.
  bool Add(uint32_t layer, size_t expert, double count, size_t window = 0);

  // The window of the layer's next token. Without --window-tokens, all are in the first.
  size_t WindowOfNextToken(uint32_t layer);

  // The ids may include kNoExpert.
  void AddToken(uint32_t layer, std::span<const double> ids);

  // For layers that are positions in an array. Tokens pass every MoE layer, so the ones that stay
  // without load are dense.
  void SetLayerCount(size_t count);

  void Send();

  // For load whose ids are slots of the placement that it was recorded under.
  void SendBySlot();

 private:
  struct Layer {
    std::vector<std::vector<double>> windows;  // Each list stops after its last load.
    std::vector<bool> is_listed;               // By expert.
    size_t tokens = 0;
  };

  bool IsTooLarge() const;
  void JoinWindowsInPairs();
  void JoinShortLastWindow();
  static void AddRow(std::span<const double> row, std::vector<double>& sums);

  // The last experts may have had no load, so the highest id tells their number only if that is a
  // usual one, or if every layer lists every expert. Otherwise the user must.
  size_t CountExperts() const;
  LoadShape ShapeWith(size_t columns) const;
  void SendWindows(size_t columns);

  const LoadSource& source_;
  const LoadSink& sink_;
  std::map<uint32_t, Layer> layers_;
  size_t layer_count_ = 0;
  size_t named_experts_ = 0;  // The highest id, plus one.
  size_t named_as_idle_ = 0;  // The same among the counts of zero.
  size_t named_windows_ = 0;
  size_t joined_ = 1;  // How many of the caller's windows make one of ours.
  bool has_load_ = false;
};

}  // namespace gs::hotspot
