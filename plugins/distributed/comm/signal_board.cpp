// The signals of the collectives, and the task code that finds and awaits them.
#include "comm/signal_board.hpp"

#include <bit>

namespace gs::distributed {
namespace {

// One code and one attribute list serve every wait: the signal's offset is three expressions.
constexpr int32_t kSignalBlock = 1;
constexpr std::array<uint64_t, 5> kSignalAttributes = {0, /*tensor=*/0, Attributes::kExpression | 0,
                                                       Attributes::kExpression | 1,
                                                       Attributes::kExpression | 2};
constexpr std::array<uint64_t, 1> kSignalTensorDesc = {0};

// The signal tensor is [senders, collectives, sets], with a tile for each element.
Wait WaitForOneSender(size_t rank_count) {
  const auto lanes = static_cast<int32_t>(rank_count);
  constexpr auto kCollectives = static_cast<int32_t>(kCollectiveNames.size());
  constexpr auto kSets = static_cast<int32_t>(SignalBoard::kSets);
  return {.signal_coa = kSignalBlock,
          .raw_shape = Axes(std::array{lanes, kCollectives, kSets}),
          .shape = Axes(std::array{1, 1, 1}),
          .view_shape = Axes(std::array{kCollectives, kSets}),
          .tile_shape = Axes(std::array{1, 1}),
          .expected_sum = 1,
          .reset = true};
}

}  // namespace

SignalBoard::SignalBoard(size_t rank_count, int32_t opcode)
    : words_(EncodeTask(WaitForOneSender(rank_count), opcode)), code_(DecodeTask(words_)) {
  const auto tiles = static_cast<size_t>(code_.tiling.total_tile_num);
  const size_t bytes = sizeof(int32_t) * rank_count * code_.wait.stride * tiles;
  WindowAllocator window(WindowType::kStatus, RoundUp(bytes, kPageBytes));
  vaddr_ = window.Allocate(bytes, tiles);
  context_ = {
      .rank_num = rank_count, .status_index = rank_count, .win_status_size = window.bytes()};
}

void SignalBoard::Attach(size_t rank, std::span<std::byte* const> windows) {
  context_.rank_id = rank;
  context_.win_addr.assign(2 * windows.size(), 0);
  for (size_t peer = 0; peer < windows.size(); ++peer) {
    if (windows[peer] == nullptr) continue;
    const auto status = std::bit_cast<uintptr_t>(windows[peer]);
    context_.win_addr[peer] = status + window_bytes();
    context_.win_addr[context_.status_index + peer] = status;
  }
}

ResolvedSignal SignalBoard::Find(const SignalPlace& place) const {
  return ResolveSignal(code_, TablesWith(ExpressionsOf(place)));
}

size_t SignalBoard::OffsetOf(const SignalPlace& place) const {
  return Find(place).signal_addr - context_.win_addr[context_.status_index + context_.rank_id];
}

void SignalBoard::Submit(const SignalPlace& place, WaitQueue& queue) const {
  queue.Submit(code_, TablesWith(ExpressionsOf(place)));
}

SignalBoard::Expressions SignalBoard::ExpressionsOf(const SignalPlace& place) {
  return {place.sender, static_cast<uint64_t>(place.collective), place.set};
}

TaskTables SignalBoard::TablesWith(const Expressions& expressions) const {
  return {.attributes = {.op_attrs = kSignalAttributes, .expr_table = expressions},
          .raw_tensor_desc = kSignalTensorDesc,
          .raw_tensor_addr = {&vaddr_, 1},
          .contexts = {&context_, 1}};
}

}  // namespace gs::distributed
