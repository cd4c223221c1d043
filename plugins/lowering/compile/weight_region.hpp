// Where kernels find their constant inputs.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>

#include "graph/constant.hpp"
#include "target/device.hpp"

namespace gs::lowering {

class WeightRegion;

struct Weight {
  std::string key;  // Its content and layout. Empty if it never needs a place in a region.
  const Device* device = nullptr;
  bool packed = false;
  bool packed_in_parts = false;
  bool deferred = false;  // Its kernel reads it through gs_deferred, so it has no place.
  size_t bytes = 0;

  ConstantPtr in_place;  // If set, kernels read it where it lies, and the rest is unused.
  // If set, it is copied from here and need not be packed. The first Fill takes it.
  mutable ConstantPtr stored;
  std::shared_ptr<WeightRegion> region;
  size_t offset = 0;

  // Even an empty packed form takes room, so that an offset identifies one weight.
  size_t room() const { return RoundUp(std::max<size_t>(bytes, 1), GS_BLOCK_ALIGNMENT); }

  // Its bytes, while an executor holds them. They come through `download` if the host cannot
  // address them.
  Bytes ReadLoaded(AlignedBytes& download) const;
};

// The device memory of a region, held by the executors that use it.
class WeightMemory {
 public:
  // Allocates a block from each start to the next, unless `given` is set.
  WeightMemory(const Device& device, std::span<const size_t> block_starts, size_t bytes,
               void* given);
  WeightMemory(const WeightMemory&) = delete;
  WeightMemory& operator=(const WeightMemory&) = delete;

  // Calls write unless it has succeeded for this weight before.
  gs_memory Fill(const Weight& weight, const std::function<void(gs_memory, Staging&)>& write);

 private:
  size_t bytes_;
  std::map<size_t, std::shared_ptr<void>> blocks_;  // By their starts.
  std::mutex mutex_;
  std::set<size_t> filled_;  // By offset.
  size_t filled_bytes_ = 0;
  Staging staging_;  // Never larger than what is unfilled, so it adds nothing to the peak.
};

// Weights laid end to end. It has memory only while an executor is loaded.
class WeightRegion {
 public:
  // `given` is a part of the caller's buffer, or null.
  WeightRegion(const Device& device, std::byte* given) : device_(device), given_(given) {}

  std::byte* given() const { return given_; }
  size_t bytes() const { return bytes_; }
  size_t Append(const Weight& weight);
  std::shared_ptr<WeightMemory> Obtain();
  bool IsResident() const;

 private:
  const Device& device_;
  std::byte* given_;
  size_t bytes_ = 0;
  std::vector<size_t> block_starts_ = {0};
  mutable std::mutex mutex_;
  std::weak_ptr<WeightMemory> memory_;
};

}  // namespace gs::lowering
