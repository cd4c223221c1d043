// Adds a step's keys and values to those of the steps before it.
#pragma once

#include "attention/core.hpp"

namespace gs::cpu {

// The keys, or the values. Both views have a column stride of 1, and may be the same memory.
struct Cache {
  ConstHeads past;
  Heads<float> present;
  size_t length;  // Of the present. What a sequence leaves of it is zero, unless it is the past's.
  size_t size;
};

// Puts `added` rows after each sequence's past.
void Extend(Device& device, const Cache& cache, ConstHeads fresh, size_t added,
            const AttentionSizes& sizes, const AttentionOperands& operands);

// A node's optional past key and past value, which are neighbours, and its outputs 1 and 2.
// Side 0 is the keys, and side 1 the values.
class CachePorts {
 public:
  CachePorts(Node node, size_t past_key)
      : past_key_(past_key), length_first_(node.Int("gearshift.length_first", 0) != 0) {}

  size_t PastLength(Node node, size_t side = 0) const {
    const size_t past = past_key_ + side;
    return node.HasInput(past) ? CountFromEnd(node.input(past).shape, 2) : 0;
  }

  // If the node has presents, writes them, and points k and v there instead of at the added rows.
  void Update(const Launch& launch, size_t added, const AttentionSizes& sizes,
              AttentionOperands& operands) const;

  // The same for a node whose keys and values need not agree in their sizes. Those of 1 broadcast.
  void UpdateEach(const Launch& launch, AttentionOperands& operands) const;

 private:
  // Returns the present.
  ConstHeads Extended(const Launch& launch, size_t side, ConstHeads fresh, size_t added,
                      const AttentionSizes& sizes, const AttentionOperands& operands) const;

  template <typename T>
  Heads<T> View(const gs_tensor& tensor) const;

  size_t past_key_;
  bool length_first_;  // Set by lowering, for the option kv_cache_in_place.
};

}  // namespace gs::cpu
