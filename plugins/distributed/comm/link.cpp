// One rank's end of the symmetric windows: put, signal and wait, all under the deadline.
#include "comm/link.hpp"

#include <algorithm>
#include <atomic>
#include <cstdlib>

namespace gs::distributed {
namespace {

// A wait spins, then yields, since its peer may need this core, and at last sleeps between looks.
constexpr int kSpinsBeforeYield = 100;
constexpr std::chrono::milliseconds kYieldsBeforeSleep{20};
// Each sleep is a share of the wait so far, so a rank that waits for a server's next request costs
// next to no CPU, and no wait grows by more than that share.
constexpr int kSleepsPerWait = 64;
constexpr Seconds kLongestSleep{0.005};

// Until MPI has started, only the launcher knows it.
std::string LauncherRankText() {
  const char* rank = std::getenv("PMIX_RANK");
  return rank != nullptr ? StrCat("rank ", rank) : "this rank";
}

}  // namespace

template <typename Call>
decltype(auto) Link::WithAllRanks(const char* stage, const Call& call) {
  return watchdog_.Run(call, [&, rank = LauncherRankText()] {
    return StrCat("timeout: ", rank, ", ", stage, ": not every rank has arrived after ",
                  SecondsText(deadline_));
  });
}

Link::Link(Host host, const CommSettings& settings)
    : host_(host),
      deadline_(settings.deadline),
      watchdog_(deadline_, host.table()),
      fabric_(WithAllRanks("start-up", [&] { return OpenFabric(settings); })),
      rank_(fabric_->rank()),
      board_(fabric_->rank_count(), settings.opcode),
      waits_(settings.opcode),
      data_window_(WindowType::kData, settings.window_bytes) {
  RequireAgreement(settings);
  segments_ = WithAllRanks("window creation", [&] {
    return fabric_->CreateSegments(board_.window_bytes() + data_window_.bytes(),
                                   board_.window_bytes());
  });
  board_.Attach(rank_, segments_);
  for (size_t peer = 0; peer < rank_count(); ++peer) {
    if (segments_[peer] == nullptr) remotes_.push_back({peer, MapPages(data_window_.bytes())});
  }
}

// Ranks with different windows or tilings would meet at different words.
void Link::RequireAgreement(const CommSettings& settings) {
  std::string code = "the task code";
  for (const int32_t word : board_.words()) code += StrCat(' ', word);
  for (const std::string& own : {settings.Shared(), code}) {
    const auto all = WithAllRanks("start-up", [&] { return fabric_->GatherText(own); });
    for (size_t peer = 1; peer < all.size(); ++peer) {
      Ensure(all[peer] == all[0], FaultKind::kConfigMismatch, "rank 0 has ", all[0], "; rank ",
             peer, " has ", all[peer]);
    }
  }
}

const char* Link::transport() const {
  if (remotes_.empty()) return "shared";
  return remotes_.size() + 1 == rank_count() ? "rma" : "mixed";
}

size_t Link::SegmentOffset(uint64_t vaddr) const {
  return board_.window_bytes() + DecodeAddress(vaddr).offset;
}

std::byte* Link::Put(size_t peer, uint64_t vaddr, size_t bytes) {
  const size_t offset = SegmentOffset(vaddr);
  const size_t end = offset - board_.window_bytes() + bytes;
  Ensure(end <= data_window_.bytes(), FaultKind::kWindowOverflow, "a put on rank ", peer,
         " ends at byte ", end, ", window has ", data_window_.bytes());
  if (segments_[peer] != nullptr) return segments_[peer] + offset;
  Remote& remote = *std::ranges::lower_bound(remotes_, peer, {}, &Remote::peer);
  remote.offset = offset;
  remote.bytes = bytes;
  return remote.staging.get();
}

void Link::Meet(Collective collective, int64_t layer) {
  collective_ = collective;
  layer_ = layer;
  for (size_t peer = 0; peer < rank_count(); ++peer) {
    if (peer != rank_) board_.Submit(PlaceOf(peer), waits_);
  }
  SignalPeers();
  AwaitPeers();
  set_ = (set_ + 1) % SignalBoard::kSets;
}

void Link::SignalPeers() {
  const size_t word = board_.OffsetOf(PlaceOf(rank_));
  for (size_t peer = 0; peer < rank_count(); ++peer) {
    if (peer == rank_ || segments_[peer] == nullptr) continue;
    std::atomic_ref(*reinterpret_cast<int32_t*>(segments_[peer] + word))
        .fetch_add(1, std::memory_order_release);
  }

  // MPI blocks for as long as the peer stays out of MPI.
  const auto for_each_remote = [this](const auto& call) {
    for (Remote& remote : remotes_) {
      watchdog_.Run([&] { call(remote); }, [&] { return TimeoutText(remote.peer); });
    }
  };
  // All tiles travel at once.
  for_each_remote([&](const Remote& to) {
    if (to.bytes > 0) fabric_->Put(to.peer, to.offset, {to.staging.get(), to.bytes});
  });
  for_each_remote([&](Remote& to) {
    if (std::exchange(to.bytes, 0) > 0) fabric_->Flush(to.peer);
    fabric_->Add(to.peer, word, 1);
  });
}

void Link::AwaitPeers() {
  const auto all_arrived = [this] {
    try {
      return waits_.Poll();
    } catch (const Fault& fault) {
      Fail(GS_FAILED, fault.what(), " (", Whereabouts(), ')');
    }
  };
  for (int spin = 0; spin < kSpinsBeforeYield && remotes_.empty(); ++spin) {
    if (all_arrived()) return;
  }

  const auto start = std::chrono::steady_clock::now();
  for (Progress(); !all_arrived(); Progress()) {
    host_.ThrowIfCancelled();
    const auto waited = std::chrono::steady_clock::now() - start;
    if (waited < std::min<Seconds>(kYieldsBeforeSleep, deadline_)) {
      std::this_thread::yield();
      continue;
    }
    for (const PendingWait& wait : waits_.pending()) RequireSameCollective(wait.signal.lane());
    if (waited > deadline_) {
      std::string text = TimeoutText(waits_.pending().front().signal.lane());
      for (const PendingWait& wait : waits_.pending().subspan(1)) {
        text += StrCat(", rank ", wait.signal.lane());
      }
      Fail(GS_DEADLINE_EXCEEDED, text);
    }
    std::this_thread::sleep_for(std::min<Seconds>(waited / kSleepsPerWait, kLongestSleep));
  }
}

// A signal in this set belongs to this meeting, so another collective's can only be a mistake.
void Link::RequireSameCollective(size_t peer) const {
  for (size_t i = 0; i < kCollectiveNames.size(); ++i) {
    const auto other = static_cast<Collective>(i);
    if (other != collective_ && PeekSignal(board_.Find({peer, other, set_})) != 0) {
      Fail(GS_FAILED, "out_of_step: ", Whereabouts(), ": rank ", peer, " has called ",
           kCollectiveNames[i], " instead");
    }
  }
}

void Link::Progress() {
  if (!remotes_.empty()) fabric_->Progress();
}

void Link::Close() {
  // Unlike MPI's own waits, a meeting can name the rank that is missing.
  Meet(Collective::kClose);
  WithAllRanks("close", [&] { fabric_->Close(); });
}

std::string Link::Whereabouts() const {
  return StrCat("rank ", rank_, ", ", layer_ >= 0 ? StrCat("layer ", layer_, ' ') : "",
                kCollectiveNames[static_cast<size_t>(collective_)]);
}

std::string Link::TimeoutText(size_t peer) const {
  const ResolvedSignal signal = board_.Find(PlaceOf(peer));
  return StrCat("timeout: ", Whereabouts(), ", lane ", signal.lane(), ", tile ", signal.tile_index,
                ": expected ", board_.expected_sum(), ", saw ", PeekSignal(signal), " after ",
                SecondsText(deadline_), "; nothing from rank ", peer);
}

}  // namespace gs::distributed
