// From a decoded code and its task's tables to the word that the task waits on.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "aicpu/task_code.hpp"

namespace gs::distributed {

// What one rank knows of its group's windows.
struct GroupContext {
  uint64_t rank_id = 0;
  uint64_t rank_num = 0;
  uint64_t status_index = 0;  // Where rank 0's status window is in win_addr.
  uint64_t win_status_size = 0;
  std::vector<uint64_t> win_addr;
};

struct Attributes {
  // An entry with this bit holds an index into expr_table, and any other its own value.
  static constexpr uint64_t kExpression = uint64_t{1} << 63;

  // Throws a Fault unless the list has all of these entries.
  void CheckBlock(int64_t first, uint64_t count) const;

  // For an entry of a checked block. Throws a Fault if it names a missing expression.
  uint64_t Value(size_t entry) const;

  std::span<const uint64_t> op_attrs;
  std::span<const uint64_t> expr_table;
};

struct TaskTables {
  Attributes attributes;
  std::span<const uint64_t> raw_tensor_desc;
  std::span<const uint64_t> raw_tensor_addr;
  std::span<const GroupContext> contexts;  // By group.
};

struct ResolvedSignal {
  int32_t lane() const { return offset[0]; }

  uint64_t raw_index = 0;
  Axes offset;
  uint64_t vaddr = 0;
  uint64_t rank_num = 0;
  uint64_t base_addr = 0;  // Of the signal buffer, in the rank's own status window.
  int32_t tile_index = 0;
  uint64_t signal_word_offset = 0;  // From base_addr.
  uint64_t signal_addr = 0;
};

// The code comes from DecodeTask. Throws a Fault unless the signal lies inside the status window.
// It does not allocate, and reads no window.
ResolvedSignal ResolveSignal(const TaskCode& code, const TaskTables& tables);

// Looks once. Only equality ends a wait, and then what the sender put before signalling is visible.
bool PollSignal(int32_t& word, int32_t expected_sum, bool reset);

}  // namespace gs::distributed
