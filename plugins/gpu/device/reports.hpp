// What kernels tell the host without making it wait: faults, and routing counts. Each has a slot in
// one page of device memory, which comes down with the work that is waited for anyway.
#pragma once

#include <map>

#include "device/gpu.hpp"
#include "gearshift/cpp/operator.hpp"

namespace gs::gpu {

// A slot that a queued kernel has been given.
struct Report {
  size_t offset = 0;
  size_t bytes = 0;

  // For a fault.
  NodeName node{};
  const char* message = nullptr;

  // For routing counts.
  const gs_observer* observer = nullptr;
  size_t node_index = 0;
  size_t sequence_length = 0;
};

// One stream's.
class ReportPage {
 public:
  ReportPage(Gpu& gpu, DriverQueue& queue) : gpu_(gpu), queue_(queue) {}
  ReportPage(const ReportPage&) = delete;
  ReportPage& operator=(const ReportPage&) = delete;
  ~ReportPage();

  // Sets the report's offset. A node has the same slot on every gear, and in every recording.
  gs_memory Place(Report& report);

  // Queues the slots' way to the host. The last ones must have been read.
  void Fetch(std::span<const Report> reports);
  // Once they have come: throws the first fault, or else tells the observers.
  void Read(std::span<const Report> reports) const;
  // After a fault.
  void Clear();

 private:
  static constexpr size_t kBytes = size_t{1} << 20;

  Gpu& gpu_;
  DriverQueue& queue_;
  void* block_ = nullptr;
  std::byte* copy_ = nullptr;  // Pinned.
  std::map<std::tuple<size_t, const char*, size_t>, size_t> offsets_;
  size_t used_bytes_ = 0;
};

// As in kernels/prelude.cl.
struct Fault {
  uint32_t is_set;
  uint32_t unused;
  int64_t value;
  int64_t limit;
};

}  // namespace gs::gpu
