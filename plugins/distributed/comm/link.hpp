// One rank's end of the symmetric windows: put, signal and wait, all under the deadline.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "comm/fabric.hpp"
#include "comm/pages.hpp"
#include "comm/signal_board.hpp"
#include "comm/watchdog.hpp"
#include "gearshift/cpp/host.hpp"

namespace gs::distributed {

// Every collective is made of meetings. Before one, a rank may put one tile on each rank; after it,
// the rank sees every tile that was put on it.
class Link {
 public:
  static constexpr int64_t kNoLayer = -1;

  // Collective.
  Link(Host host, const CommSettings& settings);

  size_t rank() const { return rank_; }
  size_t rank_count() const { return segments_.size(); }
  const char* transport() const;
  WindowAllocator& data_window() { return data_window_; }

  // Which of two sets of buffers the next meeting may fill, while a slower rank reads the other.
  size_t set() const { return set_; }

  // Where to write a tile for the peer: its window, or a buffer that the meeting sends there.
  std::byte* Put(size_t peer, uint64_t vaddr, size_t bytes);

  // In this rank's own window.
  std::byte* At(uint64_t vaddr) const { return segments_[rank_] + SegmentOffset(vaddr); }

  // Signals each peer once it has its tile, and waits for each peer's signal.
  void Meet(Collective collective, int64_t layer = kNoLayer);

  void Progress();

  // Collective. Without it, the job fails.
  void Close();

 private:
  // A peer that shares no memory with this rank.
  struct Remote {
    size_t peer = 0;
    Pages staging;
    size_t offset = 0;  // Of the tile that awaits the meeting, in the peer's segment.
    size_t bytes = 0;
  };

  template <typename Call>
  decltype(auto) WithAllRanks(const char* stage, const Call& call);
  void RequireAgreement(const CommSettings& settings);
  size_t SegmentOffset(uint64_t vaddr) const;
  void SignalPeers();
  void AwaitPeers();
  void RequireSameCollective(size_t peer) const;
  SignalPlace PlaceOf(size_t sender) const { return {sender, collective_, set_}; }
  std::string Whereabouts() const;
  std::string TimeoutText(size_t peer) const;

  Host host_;
  Seconds deadline_;
  Watchdog watchdog_;
  std::unique_ptr<Fabric> fabric_;
  size_t rank_;
  SignalBoard board_;
  WaitQueue waits_;
  WindowAllocator data_window_;
  std::vector<std::byte*> segments_;  // By rank: the status window, then the data window.
  std::vector<Remote> remotes_;       // Sorted by peer.

  // The meeting in hand.
  Collective collective_ = Collective::kBarrier;
  int64_t layer_ = kNoLayer;
  size_t set_ = 0;
};

}  // namespace gs::distributed
