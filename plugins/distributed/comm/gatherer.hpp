// All-gather and all-reduce, of any size.
#pragma once

#include <span>
#include <vector>

#include "comm/link.hpp"
#include "gearshift/collectives.h"

namespace gs::distributed {

class Gatherer {
 public:
  // Takes a small part of the link's data window.
  explicit Gatherer(Link& link);

  std::span<const gs_bytes> AllGather(std::span<const std::byte> data);
  void AllReduce(void* values, size_t count, gs_reduce_type type, gs_reduce_op op);

 private:
  template <typename Value>
  void Reduce(std::span<Value> values, gs_reduce_op op);
  uint64_t SlotOf(size_t sender, size_t set) const;

  Link& link_;
  size_t slot_bytes_;
  uint64_t slots_;
  std::vector<std::vector<std::byte>> gathered_;  // By rank.
  std::vector<gs_bytes> parts_;
};

}  // namespace gs::distributed
