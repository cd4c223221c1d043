// What the converters of one lowering share. The member names are those of Huawei's Graph Engine.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "caller_memory.hpp"
#include "compile/host_resource_center.hpp"
#include "compile/static_model.hpp"
#include "lower/frames.hpp"
#include "runtime/resource_kernels.hpp"
#include "runtime/stream_kernels.hpp"

namespace gs::lowering {

enum class ExecuteGraphType { kInit, kMain };

class LoweringGlobalData : public CallerMemory {
 public:
  LoweringGlobalData(LoweredProgram& program, const Devices& devices, CallerMemory callers = {});

  Frames& frames() { return frames_; }
  const Devices& devices() const { return devices_; }

  // Begins the next Main, with stream and pool tables of its own.
  void BeginMain();

  // Streams. Init and each Main split once; Init has one stream.
  void LoweringAndSplitRtStreams(size_t count);
  Holder<Stream> GetStreamById(size_t id) const;
  Holder<Stream> GetStream() const { return GetStreamById(CurrentStreamId()); }
  bool IsSingleStreamScene() const { return main_streams_.size() <= 1; }

  // The current Main's events and notifies, by id. Setting replaces the table.
  void SetRtEvents(std::vector<Holder<Event>> events) { events_ = std::move(events); }
  void SetRtNotifies(std::vector<Holder<Event>> notifies) { notifies_ = std::move(notifies); }
  Holder<Event> GetEventById(size_t id) const;
  Holder<Event> GetNotifyById(size_t id) const;

  // The operator registries, which are borrowed. An unset or unknown tag gives null.
  void SetSpaceRegistriesV2(const SpaceRegistries* registries) { registries_ = registries; }
  const SpaceRegistries* GetSpaceRegistriesV2() const { return registries_; }
  const OperatorRegistry* GetSpaceRegistryV2(VersionTag tag) const {
    return registries_ != nullptr ? registries_->Find(tag) : nullptr;
  }

  // The largest need among the static models, which share one workspace in each placement.
  void SetStaticModelWsSize(Placement placement, size_t bytes) {
    workspace_bytes_[placement] = bytes;
  }
  size_t GetStaticModelWsSize(Placement placement) const;

  // The weights that Init packs or copies.
  void CountLoadedWeight() { ++loaded_weights_; }
  size_t loaded_weights() const { return loaded_weights_; }

  // The model's store of constants. It is borrowed, and outlives every executor.
  void SetHostResourceCenter(HostResourceCenter* center) { host_resource_center_ = center; }
  HostResourceCenter* GetHostResourceCenter() const { return host_resource_center_; }

  // Where the caller's allocators arrive, in Init or in the current Main. Before the first L1.
  void SetExternalAllocator(const Holder<gs_allocators>& holder) {
    SetExternalAllocator(holder, ExecuteGraphType::kMain);
  }
  void SetExternalAllocator(const Holder<gs_allocators>& holder, ExecuteGraphType graph);

  // Allocators are made on Init, at the first request, and each graph gets its own view. The plain
  // getters give null until then.
  Holder<L1View> GetOrCreateL1Allocator(Placement placement);
  Holder<L1View> GetL1Allocator(Placement placement) const;

  // On Init this gives the init allocator, whatever the stream id. The host's pool ignores it too.
  Holder<L2Allocator> GetOrCreateL2Allocator(size_t stream_id, Placement placement);
  Holder<L2Allocator> GetOrCreateAllocator(Placement placement) {
    return GetOrCreateL2Allocator(CurrentStreamId(), placement);
  }
  Holder<L2Allocator> GetInitL2Allocator(Placement placement) const;
  Holder<L2Allocator> GetMainL2Allocator(size_t stream_id, Placement placement) const;
  Holder<CreateL2Allocators> GetOrCreateAllL2Allocators(Placement placement);

  // Named holders. A builder runs only if its name is absent, and stores nothing if it throws.
  template <typename Builder>
  auto GetOrCreateUniqueValueHolder(const std::string& name, const Builder& builder) {
    return decltype(builder())(GetOrBuild(name, builder));
  }
  ValueHolder GetUniqueValueHolder(const std::string& name) const;
  void SetUniqueValueHolder(const std::string& name, const ValueHolder& holder);

  // The pools that the current Main has asked for.
  std::vector<Holder<L2Allocator>> MainL2Allocators() const;

 private:
  using PoolKey = std::pair<Placement, size_t>;  // The second is the stream id.
  static PoolKey KeyOf(size_t stream_id, Placement placement);
  size_t CurrentStreamId() const;
  ValueHolder GetOrBuild(const std::string& name, const std::function<ValueHolder()>& builder);
  void CreateL1AllocatorOnInit(Placement placement);
  Holder<L1View> SelectL1(ExecuteGraphType graph, Placement placement,
                          const Holder<L1View>& fallback);
  Holder<L2Allocator> GetOrCreateInitL2Allocator(Placement placement);

  Frames frames_;
  const Devices& devices_;
  const SpaceRegistries* registries_ = nullptr;
  std::vector<Holder<Stream>> init_streams_;
  std::vector<Holder<Stream>> main_streams_;
  std::vector<Holder<Event>> events_;
  std::vector<Holder<Event>> notifies_;
  std::map<Placement, size_t> workspace_bytes_;
  size_t loaded_weights_ = 0;
  HostResourceCenter* host_resource_center_ = nullptr;
  std::map<ExecuteGraphType, Holder<gs_allocators>> external_allocators_;
  std::map<Placement, Holder<L1View>> built_in_l1_allocators_;
  std::map<Placement, Holder<L1View>> init_l1_views_;
  std::map<Placement, Holder<L1View>> main_l1_views_;
  std::map<Placement, Holder<L2Allocator>> init_l2_allocators_;
  std::map<Placement, Holder<CreateL2Allocators>> l2_allocator_sets_;
  std::map<PoolKey, Holder<L2Allocator>> main_l2_allocators_;
  std::map<std::string, ValueHolder> named_holders_;
  std::set<std::string> names_being_built_;
};

}  // namespace gs::lowering
