// All-gather and all-reduce, of any size.
#include "comm/gatherer.hpp"

#include <algorithm>
#include <cstring>

namespace gs::distributed {
namespace {

// The rest of the window is for tokens.
constexpr size_t kWindowsPerGatherBuffer = 16;

size_t GatherSlotBytes(Link& link) {
  const size_t slots = SignalBoard::kSets * link.rank_count();
  return RoundUp(1 + link.data_window().bytes() / kWindowsPerGatherBuffer / slots, 64);
}

template <typename Value>
Value Reduced(Value a, Value b, gs_reduce_op op) {
  if (op == GS_REDUCE_MIN) return std::min(a, b);
  if (op == GS_REDUCE_MAX) return std::max(a, b);
  if constexpr (std::is_integral_v<Value>) {
    return static_cast<Value>(static_cast<uint64_t>(a) + static_cast<uint64_t>(b));
  } else {
    return a + b;
  }
}

}  // namespace

Gatherer::Gatherer(Link& link)
    : link_(link),
      slot_bytes_(GatherSlotBytes(link)),
      slots_(link.data_window().Allocate(SignalBoard::kSets * link.rank_count() * slot_bytes_)),
      parts_(link.rank_count()) {}

uint64_t Gatherer::SlotOf(size_t sender, size_t set) const {
  return slots_ + (set * link_.rank_count() + sender) * slot_bytes_;
}

// Each meeting carries, from each rank, the count of the bytes that it has left and the next of
// them.
std::span<const gs_bytes> Gatherer::AllGather(std::span<const std::byte> data) {
  const size_t piece_bytes = slot_bytes_ - sizeof(size_t);
  // Not yet gathered_, which data may be a part of.
  std::vector<std::vector<std::byte>> gathered(link_.rank_count());
  for (bool more = true; more;) {
    const size_t set = link_.set();
    const size_t own_left = data.size();
    const auto piece = data.first(std::min(own_left, piece_bytes));
    data = data.subspan(piece.size());
    for (size_t peer = 0; peer < gathered.size(); ++peer) {
      std::byte* tile = link_.Put(peer, SlotOf(link_.rank(), set), sizeof(size_t) + piece.size());
      std::memcpy(tile, &own_left, sizeof(size_t));
      std::ranges::copy(piece, tile + sizeof(size_t));
    }
    link_.Meet(Collective::kGather);

    more = false;
    for (size_t peer = 0; peer < gathered.size(); ++peer) {
      const std::byte* tile = link_.At(SlotOf(peer, set));
      size_t left = 0;
      std::memcpy(&left, tile, sizeof(size_t));
      tile += sizeof(size_t);
      std::vector<std::byte>& part = gathered[peer];
      part.reserve(part.size() + left);
      part.insert(part.end(), tile, tile + std::min(left, piece_bytes));
      more |= left > piece_bytes;
    }
  }

  gathered_ = std::move(gathered);
  std::ranges::transform(gathered_, parts_.begin(),
                         [](const auto& part) { return gs_bytes{part.data(), part.size()}; });
  return parts_;
}

template <typename Value>
void Gatherer::Reduce(std::span<Value> values, gs_reduce_op op) {
  const std::span<const gs_bytes> parts = AllGather(std::as_bytes(values));
  for (size_t peer = 1; peer < parts.size(); ++peer) {
    Ensure(parts[peer].size == parts[0].size, FaultKind::kConfigMismatch, "rank 0 reduces ",
           parts[0].size, " bytes, and rank ", peer, ' ', parts[peer].size);
  }
  for (size_t peer = 0; peer < parts.size(); ++peer) {
    const auto* theirs = static_cast<const Value*>(parts[peer].data);
    for (size_t i = 0; i < values.size(); ++i) {
      values[i] = peer == 0 ? theirs[i] : Reduced(values[i], theirs[i], op);
    }
  }
}

void Gatherer::AllReduce(void* values, size_t count, gs_reduce_type type, gs_reduce_op op) {
  Require(op >= GS_REDUCE_SUM && op <= GS_REDUCE_MAX, "all-reduce has no operation ", op);
  switch (type) {
    case GS_REDUCE_FLOAT32: return Reduce(std::span(static_cast<float*>(values), count), op);
    case GS_REDUCE_FLOAT64: return Reduce(std::span(static_cast<double*>(values), count), op);
    case GS_REDUCE_INT64: return Reduce(std::span(static_cast<int64_t*>(values), count), op);
    default: Fail(GS_INVALID_ARGUMENT, "all-reduce has no type ", type);
  }
}

}  // namespace gs::distributed
