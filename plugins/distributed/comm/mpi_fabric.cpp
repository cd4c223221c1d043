// Segments on MPI: shared memory within a node, and RMA between nodes.
#include <mpi.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "comm/fabric.hpp"
#include "comm/mpi_job.hpp"
#include "comm/pages.hpp"
#include "gearshift/cpp/error.hpp"

#define GS_CALL_MPI(function, ...) CheckMpi(function(__VA_ARGS__), #function)

namespace gs::distributed {
namespace {

// A job of one rank has no use for MPI, and saves the time that it takes to start.
class LoneFabric final : public Fabric {
 public:
  size_t rank() const override { return 0; }
  size_t rank_count() const override { return 1; }
  std::vector<std::string> GatherText(const std::string& text) override { return {text}; }
  std::vector<std::byte*> CreateSegments(size_t bytes, size_t /*zeroed_bytes*/) override {
    segment_ = MapPages(bytes);
    return {segment_.get()};
  }
  void Close() override {}
  void Put(size_t /*peer*/, size_t /*offset*/, std::span<const std::byte> /*data*/) override {}
  void Flush(size_t /*peer*/) override {}
  void Add(size_t /*peer*/, size_t /*offset*/, int32_t /*value*/) override {}
  void Progress() override {}

 private:
  Pages segment_;
};

class MpiFabric final : public Fabric {
 public:
  explicit MpiFabric(CommSettings settings) : settings_(std::move(settings)) {
    JoinMpiJob(settings_.deadline);
    GS_CALL_MPI(MPI_Comm_dup, MPI_COMM_WORLD, &world_);
    GS_CALL_MPI(MPI_Comm_set_errhandler, world_, MPI_ERRORS_RETURN);
    GS_CALL_MPI(MPI_Comm_rank, world_, &rank_);
    GS_CALL_MPI(MPI_Comm_size, world_, &size_);
  }

  ~MpiFabric() override {
    // Freeing a window is collective. One that stays must keep its memory.
    if (rma_ != MPI_WIN_NULL) std::ignore = private_segment_.release();
    LeaveMpiJob(/*in_order=*/world_ == MPI_COMM_NULL);
  }

  size_t rank() const override { return static_cast<size_t>(rank_); }
  size_t rank_count() const override { return static_cast<size_t>(size_); }

  std::vector<std::string> GatherText(const std::string& text) override {
    const int length = Largest(static_cast<int>(text.size())) + 1;
    std::vector<char> all(rank_count() * length);
    text.copy(&all[rank() * length], text.size());
    GS_CALL_MPI(MPI_Allgather, MPI_IN_PLACE, 0, MPI_CHAR, all.data(), length, MPI_CHAR, world_);
    std::vector<std::string> texts(rank_count());
    for (size_t peer = 0; peer < texts.size(); ++peer) texts[peer] = &all[peer * length];
    return texts;
  }

  std::vector<std::byte*> CreateSegments(size_t bytes, size_t zeroed_bytes) override {
    std::vector<std::byte*> segments(rank_count());
    if (settings_.transport != "rma") ShareWithinNode(bytes, segments);
    std::byte*& own = segments[rank()];
    if (own == nullptr) {
      private_segment_ = MapPages(bytes);
      own = private_segment_.get();
    }
    std::memset(own, 0, zeroed_bytes);
    // No rank passes this before all have zeroed.
    if (Largest(static_cast<int>(std::ranges::count(segments, nullptr))) > 0) {
      RequireSupport(settings_.transport != "shared",
                     "transport is shared, but the ranks cannot all share memory");
      Expose({own, bytes});
    }
    return segments;
  }

  void Close() override {
    if (rma_ != MPI_WIN_NULL) {
      GS_CALL_MPI(MPI_Win_unlock_all, rma_);
      GS_CALL_MPI(MPI_Win_free, &rma_);
    }
    if (shared_ != MPI_WIN_NULL) GS_CALL_MPI(MPI_Win_free, &shared_);
    GS_CALL_MPI(MPI_Comm_free, &world_);
  }

  void Put(size_t peer, size_t offset, std::span<const std::byte> data) override {
    const auto count = static_cast<int>(data.size());
    GS_CALL_MPI(MPI_Put, data.data(), count, MPI_BYTE, static_cast<int>(peer),
                static_cast<MPI_Aint>(offset), count, MPI_BYTE, rma_);
  }

  void Flush(size_t peer) override { GS_CALL_MPI(MPI_Win_flush, static_cast<int>(peer), rma_); }

  void Add(size_t peer, size_t offset, int32_t value) override {
    GS_CALL_MPI(MPI_Accumulate, &value, 1, MPI_INT32_T, static_cast<int>(peer),
                static_cast<MPI_Aint>(offset), 1, MPI_INT32_T, MPI_SUM, rma_);
    // Sending is enough: nothing that follows depends on the arrival.
    GS_CALL_MPI(MPI_Win_flush_local, static_cast<int>(peer), rma_);
  }

  void Progress() override {
    int found = 0;
    GS_CALL_MPI(MPI_Iprobe, MPI_ANY_SOURCE, MPI_ANY_TAG, world_, &found, MPI_STATUS_IGNORE);
    GS_CALL_MPI(MPI_Win_sync, rma_);
  }

 private:
  int Largest(int value) const {
    GS_CALL_MPI(MPI_Allreduce, MPI_IN_PLACE, &value, 1, MPI_INT, MPI_MAX, world_);
    return value;
  }

  // The ranks that may share memory with this one.
  MPI_Comm SplitOffNeighbours() const {
    MPI_Comm node = MPI_COMM_NULL;
    GS_CALL_MPI(MPI_Comm_split_type, world_, MPI_COMM_TYPE_SHARED, rank_, MPI_INFO_NULL, &node);
    if (settings_.ranks_per_node == 0) return node;
    int place = 0;
    MPI_Comm part = MPI_COMM_NULL;
    GS_CALL_MPI(MPI_Comm_rank, node, &place);
    GS_CALL_MPI(MPI_Comm_split, node, place / settings_.ranks_per_node, place, &part);
    GS_CALL_MPI(MPI_Comm_free, &node);
    return part;
  }

  // A trial of its own, because a lack of room is told to one rank only, while the others wait.
  static bool HasSharedWindows(MPI_Comm node) {
    MPI_Win trial = MPI_WIN_NULL;
    void* base = nullptr;
    if (MPI_Win_allocate_shared(1, 1, MPI_INFO_NULL, node, &base, &trial) != MPI_SUCCESS)
      return false;
    GS_CALL_MPI(MPI_Win_free, &trial);
    return true;
  }

  // Fills in the neighbours' segments, unless MPI is set up without shared windows.
  void ShareWithinNode(size_t bytes, std::span<std::byte*> segments) {
    MPI_Comm node = SplitOffNeighbours();
    int size = 0;
    GS_CALL_MPI(MPI_Comm_size, node, &size);
    std::vector<int> neighbours(size);
    GS_CALL_MPI(MPI_Allgather, &rank_, 1, MPI_INT, neighbours.data(), 1, MPI_INT, node);

    if (size > 1 && HasSharedWindows(node)) {
      // MPI does not align a window. A byte's offset in its page is the same in every process.
      auto padded = static_cast<MPI_Aint>(bytes + kPageBytes);
      std::byte* base = nullptr;
      WithContext(
          [&] {
            GS_CALL_MPI(MPI_Win_allocate_shared, padded, 1, MPI_INFO_NULL, node, &base, &shared_);
            if (!CommitPages(base, padded)) Fail(GS_FAILED, "there is no room for its pages");
          },
          "cannot get ", padded * size, " bytes of shared memory; lower window_bytes, or raise ",
          "kernel.shmmax and kernel.shmall (the size of /dev/shm, if the MCA setting shmem is not "
          "sysv)");
      for (int place = 0; place < size; ++place) {
        int unit = 0;
        GS_CALL_MPI(MPI_Win_shared_query, shared_, place, &padded, &unit, &base);
        segments[neighbours[place]] = base + (-std::bit_cast<uintptr_t>(base) % kPageBytes);
      }
    }
    GS_CALL_MPI(MPI_Comm_free, &node);
  }

  void Expose(std::span<std::byte> segment) {
    WithContext(
        [&] {
          GS_CALL_MPI(MPI_Win_create, segment.data(), static_cast<MPI_Aint>(segment.size()), 1,
                      MPI_INFO_NULL, world_, &rma_);
        },
        "cannot reach the other ranks by RMA (over TCP, the MCA setting osc must allow pt2pt, or "
        "rdma from Open MPI 5 on)");
    GS_CALL_MPI(MPI_Win_set_errhandler, rma_, MPI_ERRORS_RETURN);
    GS_CALL_MPI(MPI_Win_lock_all, MPI_MODE_NOCHECK, rma_);
    // Connects every pair now. A signal could otherwise lie unsent while its sender computes.
    for (size_t peer = 0; peer < rank_count(); ++peer) Add(peer, 0, 0);
    GS_CALL_MPI(MPI_Win_flush_all, rma_);
    GS_CALL_MPI(MPI_Barrier, world_);
  }

  CommSettings settings_;
  MPI_Comm world_ = MPI_COMM_NULL;
  int rank_ = 0;
  int size_ = 0;
  MPI_Win shared_ = MPI_WIN_NULL;
  MPI_Win rma_ = MPI_WIN_NULL;
  Pages private_segment_;
};

}  // namespace

std::unique_ptr<Fabric> OpenFabric(const CommSettings& settings) {
  if (IsInMpiJob()) return std::make_unique<MpiFabric>(settings);
  return std::make_unique<LoneFabric>();
}

}  // namespace gs::distributed

#undef GS_CALL_MPI
