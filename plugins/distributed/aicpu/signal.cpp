// From a decoded code and its task's tables to the word that the task waits on.
#include "aicpu/signal.hpp"

#include <algorithm>
#include <atomic>
#include <limits>

#include "aicpu/address.hpp"
#include "aicpu/fault.hpp"

namespace gs::distributed {
namespace {

// Three words multiplied can pass 64 bits.
using Wide = __uint128_t;
constexpr uint64_t kMaxAddress = std::numeric_limits<uint64_t>::max();

uint64_t TensorAddress(const TaskTables& tables, size_t entry, uint64_t tensor) {
  Ensure(tensor < tables.raw_tensor_desc.size(), FaultKind::kBadTensorIndex, "attribute ", entry,
         " names tensor ", tensor, "; raw_tensor_desc has ", tables.raw_tensor_desc.size());
  const uint64_t slot = tables.raw_tensor_desc[tensor];
  Ensure(slot < tables.raw_tensor_addr.size(), FaultKind::kBadTensorIndex, "raw_tensor_desc[",
         tensor, "] names address ", slot, "; raw_tensor_addr has ", tables.raw_tensor_addr.size());
  return tables.raw_tensor_addr[slot];
}

uint64_t OwnStatusWindow(const GroupContext& context, uint64_t group) {
  Ensure(context.rank_id < context.rank_num, FaultKind::kBadGroup, "group ", group, ": rank_id is ",
         context.rank_id, ", must be below rank_num ", context.rank_num);
  Ensure(Wide{context.status_index} + context.rank_id < context.win_addr.size(),
         FaultKind::kBadGroup, "group ", group, ": the status window is win_addr[",
         context.status_index, " + ", context.rank_id, "]; win_addr has ", context.win_addr.size());
  return context.win_addr[context.status_index + context.rank_id];
}

// Below total_tile_num, for an offset inside the tensor.
int32_t TileIndex(const TaskCode& code, const Axes& offset) {
  const Wait& wait = code.wait;
  const size_t tiled = wait.tile_shape.size();
  int32_t tile = 0;
  int32_t view = 0;
  for (size_t i = 0; i < tiled; ++i) {
    const int32_t element = offset[offset.size() - tiled + i];
    tile += element % wait.view_shape[i] / wait.tile_shape[i] * code.tiling.view_tile_strides[i];
    view += element / wait.view_shape[i] * code.tiling.view_index_strides[i];
  }
  return view * code.tiling.view_tile_num + tile;
}

}  // namespace

void Attributes::CheckBlock(int64_t first, uint64_t count) const {
  Ensure(
      first >= 0 && count <= op_attrs.size() && std::cmp_less_equal(first, op_attrs.size() - count),
      FaultKind::kBadAttrIndex, "needs ", count, " attributes from entry ", first,
      "; op_attrs has ", op_attrs.size());
}

uint64_t Attributes::Value(size_t entry) const {
  const uint64_t bits = op_attrs[entry];
  if ((bits & kExpression) == 0) return bits;
  const uint64_t index = bits & ~kExpression;
  Ensure(index < expr_table.size(), FaultKind::kBadExprIndex, "attribute ", entry,
         " names expression ", index, "; expr_table has ", expr_table.size());
  return expr_table[index];
}

ResolvedSignal ResolveSignal(const TaskCode& code, const TaskTables& tables) {
  const Axes& raw_shape = code.wait.raw_shape;
  tables.attributes.CheckBlock(code.wait.signal_coa, 1 + raw_shape.size());
  const auto block = static_cast<size_t>(code.wait.signal_coa);
  ResolvedSignal signal{.raw_index = tables.attributes.Value(block)};
  std::array<uint64_t, Axes::kCapacity> offset{};
  for (size_t i = 0; i < raw_shape.size(); ++i) offset[i] = tables.attributes.Value(block + 1 + i);

  signal.vaddr = TensorAddress(tables, block, signal.raw_index);
  const VirtualAddress buffer = DecodeAddress(signal.vaddr);
  Ensure(buffer.group < tables.contexts.size(), FaultKind::kBadGroup, "the address of tensor ",
         signal.raw_index, " names group ", buffer.group, "; contexts has ",
         tables.contexts.size());
  const GroupContext& context = tables.contexts[buffer.group];
  const uint64_t window = OwnStatusWindow(context, buffer.group);

  for (size_t i = 0; i < raw_shape.size(); ++i) {
    Ensure(std::cmp_less(offset[i], raw_shape[i]), FaultKind::kOffsetOutOfRange, "attribute ",
           block + 1 + i, ": offset[", i, "] is ", offset[i], ", allowed 0..", raw_shape[i] - 1);
    signal.offset.push_back(static_cast<int32_t>(offset[i]));
  }
  signal.tile_index = TileIndex(code, signal.offset);

  const Wide word =
      (Wide{offset[0]} * code.tiling.total_tile_num + signal.tile_index) * code.wait.stride;
  const Wide byte = buffer.offset + word * sizeof(int32_t);
  Ensure(byte + sizeof(int32_t) <= context.win_status_size, FaultKind::kWindowOverflow,
         "signal at byte ", static_cast<uint64_t>(std::min<Wide>(byte, kMaxAddress)),
         byte > kMaxAddress ? " or beyond" : "", ", window has ", context.win_status_size);
  Ensure(window + byte + sizeof(int32_t) - 1 <= kMaxAddress, FaultKind::kWindowOverflow,
         "signal at byte ", static_cast<uint64_t>(byte), " of a window at ", window,
         " passes the last address");

  signal.rank_num = context.rank_num;
  signal.base_addr = window + buffer.offset;
  signal.signal_word_offset = static_cast<uint64_t>(word);
  signal.signal_addr = window + static_cast<uint64_t>(byte);
  return signal;
}

bool PollSignal(int32_t& word, int32_t expected_sum, bool reset) {
  const std::atomic_ref<int32_t> signal(word);
  if (signal.load(std::memory_order_acquire) != expected_sum) return false;
  // Storing 0 would lose a signal that was added since the load.
  if (reset) signal.fetch_sub(expected_sum, std::memory_order_acq_rel);
  return true;
}

}  // namespace gs::distributed
