// Load that comes as single counts, each with its layer and expert.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "gearshift/cpp/expert_load.hpp"

namespace gs::hotspot {

// Its errors leave naming the place to the caller.
class SparseLoad {
 public:
  static constexpr int32_t kHighestId = 65535;

  void Add(uint32_t layer, size_t expert, double count);

  // The last experts may have had no load, so the highest id tells their number only if that is a
  // usual one, or if every layer lists every expert. Otherwise the user must.
  size_t CountExperts(const LoadSource& source, const LoadSink& sink) const;

  // A row for each layer that was named, in order.
  std::vector<double> Counts(size_t experts) const;

  // As one window, with the layers' own numbers.
  void Send(const LoadSource& source, const LoadSink& sink) const;

 private:
  std::map<uint32_t, std::map<size_t, double>> layers_;
  size_t named_experts_ = 0;  // The highest id, plus one.
};

}  // namespace gs::hotspot
