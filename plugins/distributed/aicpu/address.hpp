// A virtual address names the same place in a window on every rank.
#pragma once

#include <cstdint>

namespace gs::distributed {

struct VirtualAddress {
  uint64_t offset = 0;        // In bytes, from the start of the window.
  uint64_t max_tile_num = 0;  // The most tiles signalled on the buffer; 0 for data.
  uint64_t group = 0;
  uint64_t mem_type = 0;  // 0 for the data window, 1 for the status window.

  bool operator==(const VirtualAddress&) const = default;
};

// Throws a Fault for a field that would spill into its neighbour's bits.
uint64_t EncodeAddress(const VirtualAddress& address);

VirtualAddress DecodeAddress(uint64_t vaddr);

}  // namespace gs::distributed
