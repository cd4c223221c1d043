// What a rank's routers chose since the last meeting, in the form in which it travels.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "experts/gathering.hpp"
#include "experts/layer.hpp"

namespace gs::distributed {

class RoutingLog {
 public:
  // Returns room for the counts, valid until the next call.
  uint32_t* Append(size_t layer, size_t sequence_length, size_t experts) {
    const size_t start = words_.size();
    words_.resize(start + kCounts + experts);
    words_[start + kLayer] = static_cast<uint32_t>(layer);
    words_[start + kSequenceLength] = static_cast<uint32_t>(sequence_length);
    return &words_[start + kCounts];
  }

  // Collective. Calls visit(layer, routing) for every entry of every rank, and empties the log.
  template <typename Visit>
  void Share(gs::Communicator& ranks, std::span<const MoeLayer> layers, const Visit& visit) {
    for (const gs_bytes part : ranks.AllGather(std::as_bytes(std::span(words_)))) {
      for (auto rest = PartAs<uint32_t>(part); !rest.empty();) {
        const MoeLayer& layer = layers[rest[kLayer]];
        visit(rest[kLayer], gs_routing{.struct_size = sizeof(gs_routing),
                                       .node_index = layer.node_index(),
                                       .sequence_length = rest[kSequenceLength],
                                       .expert_count = layer.expert_count(),
                                       .counts = &rest[kCounts]});
        rest = rest.subspan(kCounts + layer.expert_count());
      }
    }
    words_.clear();
  }

 private:
  enum : size_t { kLayer, kSequenceLength, kCounts };  // The words of an entry.

  std::vector<uint32_t> words_;
};

}  // namespace gs::distributed
