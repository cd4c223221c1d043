// The model's store of constants and weights. It matches them by content, so that every gear,
// program and executor shares one copy of each, and of each packed form.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "gearshift/operator.h"
#include "graph/graph.hpp"
#include "target/device.hpp"

namespace gs::lowering {

class WeightRegion;

// Where kernels find a constant input.
struct Weight {
  ConstantPtr in_place;  // If set, they read it where it lies, and the rest is unused.
  std::string key;       // Its content and layout.
  bool packed = false;
  std::shared_ptr<WeightRegion> region;
  size_t offset = 0;
  size_t bytes = 0;
};

// The device memory of a region, held by the executors that use it.
class WeightMemory {
 public:
  WeightMemory(const Device& device, size_t bytes);
  ~WeightMemory();
  WeightMemory(const WeightMemory&) = delete;
  WeightMemory& operator=(const WeightMemory&) = delete;

  // Calls write unless it has succeeded for this weight before.
  gs_memory Fill(const Weight& weight, const std::function<void(gs_memory)>& write);

 private:
  const Device& device_;
  size_t bytes_;
  void* handle_;
  std::mutex mutex_;
  std::map<size_t, bool> filled_;  // By offset.
};

// Weights laid end to end. It has memory only while an executor is loaded.
class WeightRegion {
 public:
  explicit WeightRegion(const Device& device) : device_(device) {}

  size_t bytes() const { return bytes_; }
  size_t Append(size_t bytes);
  std::shared_ptr<WeightMemory> Obtain();
  bool IsResident() const;

 private:
  const Device& device_;
  size_t bytes_ = 0;
  mutable std::mutex mutex_;
  std::weak_ptr<WeightMemory> memory_;
};

struct WeightRequest {
  const Value* value;
  gs_weight_form form;
  bool read_by_host;
  const Device* device;
  std::shared_ptr<const Weight>* result;
};

// Thread-safe. It owns nothing: a weight lives as long as a program refers to it.
class HostResourceCenter {
 public:
  // Points the graph's computed constants at equal ones that are already held.
  void ShareConstants(Graph& graph);

  // The weights that no earlier program has placed go into one new region on each device.
  void PlaceWeights(std::span<const WeightRequest> requests);

  // Leaves out what stays in the model's files.
  size_t resident_bytes() const;

 private:
  mutable std::mutex mutex_;
  std::map<Constant::Digest, std::weak_ptr<const Constant>> constants_;
  std::map<std::string, std::weak_ptr<const Weight>> weights_;
  std::vector<std::weak_ptr<const WeightRegion>> regions_;
};

}  // namespace gs::lowering
