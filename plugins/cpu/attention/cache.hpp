// Adds a step's keys and values to those of the steps before it.
#pragma once

#include "attention/core.hpp"
#include "attention/halves.hpp"
#include "gearshift/ops/attention/cache.hpp"

namespace gs::cpu {

// The keys, or the values. Both views have a column stride of 1, and may be the same memory.
// An element is a float, or the bits of a float16.
template <typename Element>
struct Cache {
  Heads<const Element> past;
  Heads<Element> present;
  size_t length;  // Of the present. What a sequence leaves of it is zero, unless it is the past's.
  size_t size;
};

// Puts `added` rows after each sequence's past.
template <typename Element>
void Extend(Device& device, const Cache<Element>& cache, ConstHeads fresh, size_t added,
            const AttentionSizes& sizes, const AttentionOperands& operands);

// A node's optional pasts and presents. Side 0 is the keys, and side 1 the values.
class CachePorts {
 public:
  explicit CachePorts(const ops::KvCache& ports) : ports_(ports) {}

  size_t PastLength(Node node, size_t side = 0) const {
    const size_t past = ports_.past_key + side;
    return node.HasInput(past) ? CountFromEnd(node.input(past).shape, 2) : 0;
  }

  Storage StorageOf(Node node) const {
    return IsFloat16(node, ports_.past_key) ? Storage::kFloat16 : Storage::kFloat32;
  }

  // If the node has presents, writes them, and points k and v there instead of at the added rows.
  void Update(const Launch& launch, size_t added, const AttentionSizes& sizes,
              AttentionOperands& operands) const;

  // The same for a node whose keys and values need not agree in their sizes. Those of 1 broadcast.
  void UpdateEach(const Launch& launch, AttentionOperands& operands) const;

 private:
  // Returns the present.
  StoredHeads Extended(const Launch& launch, size_t side, ConstHeads fresh, size_t added,
                       const AttentionSizes& sizes, const AttentionOperands& operands) const;

  template <typename T>
  Heads<T> View(const gs_tensor& tensor) const;

  ops::KvCache ports_;
};

}  // namespace gs::cpu
