// The experts, sorted by the load on each of their replicas, and kept so as their counts change.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "policies/layer.hpp"

namespace gs::hotspot {

class ShareOrder {
 public:
  struct Entry {
    double share;
    int32_t expert;
    uint32_t replicas;

    // No two are equal, so every library sorts them alike.
    bool operator<(const Entry& other) const {
      return share != other.share ? share < other.share : expert < other.expert;
    }
  };

  // The layer has one load, and outlives this.
  ShareOrder(const Layer& layer, const std::vector<size_t>& replicas)
      : loads_(layer.loads), positions_(layer.experts) {
    for (size_t expert = 0; expert < layer.experts; ++expert) {
      entries_.push_back(MakeEntry(static_cast<int32_t>(expert), replicas[expert]));
    }
    std::sort(entries_.begin(), entries_.end());
    for (size_t at = 0; at < entries_.size(); ++at) positions_[entries_[at].expert] = at;
  }

  // The lightest is first.
  const std::vector<Entry>& entries() const { return entries_; }
  size_t PositionOf(int32_t expert) const { return positions_[expert]; }
  size_t Replicas(int32_t expert) const { return entries_[PositionOf(expert)].replicas; }

  void PassReplica(int32_t from, int32_t to) {
    Reinsert(MakeEntry(from, Replicas(from) - 1));
    Reinsert(MakeEntry(to, Replicas(to) + 1));
  }

 private:
  Entry MakeEntry(int32_t expert, size_t replicas) const {
    return {loads_[expert] / static_cast<double>(replicas), expert,
            static_cast<uint32_t>(replicas)};
  }
  void Place(size_t at, const Entry& entry) {
    entries_[at] = entry;
    positions_[entry.expert] = at;
  }
  void Reinsert(const Entry& entry) {
    size_t at = PositionOf(entry.expert);
    for (; at > 0 && entry < entries_[at - 1]; --at) Place(at, entries_[at - 1]);
    for (; at + 1 < entries_.size() && entries_[at + 1] < entry; ++at) Place(at, entries_[at + 1]);
    Place(at, entry);
  }

  const std::vector<double>& loads_;
  std::vector<Entry> entries_;
  std::vector<size_t> positions_;
};

}  // namespace gs::hotspot
