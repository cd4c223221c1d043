// The model's store of constants and weights. It matches them by content, so that every gear,
// program and executor shares one copy of each, and of each packed form.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "compile/state_store.hpp"
#include "compile/weight_region.hpp"
#include "gearshift/memory.h"
#include "gearshift/operator.h"
#include "graph/graph.hpp"
#include "target/devices.hpp"

namespace gs::lowering {

struct WeightRequest {
  const Value* value;
  gs_weight_form form;
  bool read_by_host;
  const Device* device;
  std::shared_ptr<const Weight>* result;
};

// Packed forms from the compile cache, by Weight::key.
using StoredWeights = std::map<std::string, ConstantPtr>;

// Thread-safe. It owns only the state: a weight lives as long as a program refers to it.
class HostResourceCenter {
 public:
  // The buffer is the caller's, for the CPU's weights. It may be empty.
  HostResourceCenter(const Devices& devices, gs_region buffer);

  // Gives an equal constant that is already held, unless this one lies in the model's files.
  ConstantPtr Share(const ConstantPtr& constant);
  void ShareConstants(Graph& graph);

  // A constant value's elements, aligned for the host to read.
  ConstantPtr ElementsOf(const Value& value);

  // The weights that no earlier program has placed go into one new region on each device, or stay
  // where they are if kernels can use them there.
  void PlaceWeights(std::span<const WeightRequest> requests, const StoredWeights& stored);

  StateStore& states() { return states_; }

  // Leaves out what stays in mappings, and in the caller's copy of the files.
  size_t resident_bytes() const;

  // How large the buffer must be for the weights that are placed now.
  size_t buffer_need() const;

 private:
  Weight Describe(const WeightRequest& request);
  void ForgetEnded();
  void LayOut(std::span<const std::shared_ptr<Weight>> fresh);
  std::byte* TakeFromBuffer(size_t bytes) const;

  const Devices& devices_;
  gs_region buffer_;
  StateStore states_{devices_};
  mutable std::mutex constants_mutex_;
  std::map<Digest, std::weak_ptr<const Constant>> constants_;
  mutable std::mutex mutex_;  // Guards all below.
  std::map<std::string, std::weak_ptr<const Weight>> weights_;
  std::vector<std::weak_ptr<const WeightRegion>> regions_;
  // Those from files that kernels read in place.
  std::set<std::weak_ptr<const Constant>, std::owner_less<>> kept_;
};

}  // namespace gs::lowering
