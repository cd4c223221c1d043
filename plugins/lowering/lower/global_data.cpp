#include "lower/global_data.hpp"

namespace gs::lowering {
namespace {

template <typename Map>
typename Map::mapped_type FindOrNull(const Map& map, const typename Map::key_type& key) {
  const auto found = map.find(key);
  return found != map.end() ? found->second : typename Map::mapped_type{};
}

template <typename T>
Holder<T> EntryOf(const std::vector<Holder<T>>& table, const char* kind, size_t id) {
  Require(id < table.size(), "there is no ", kind, ' ', id, ": this graph has ", table.size());
  return table[id];
}

}  // namespace

LoweringGlobalData::LoweringGlobalData(LoweredProgram& program, const Devices& devices,
                                       CallerMemory callers)
    : CallerMemory(std::move(callers)), frames_(program), devices_(devices) {}

void LoweringGlobalData::BeginMain() {
  frames_.BeginMain();
  main_streams_.clear();
  external_allocators_.erase(ExecuteGraphType::kMain);
  main_l1_views_.clear();
  main_l2_allocators_.clear();
}

void LoweringGlobalData::LoweringAndSplitRtStreams(size_t count) {
  const bool on_init = frames_.IsOnInit();
  std::vector<Holder<Stream>>& table = on_init ? init_streams_ : main_streams_;
  const size_t most = on_init ? 1 : kMaxStreams;
  Require(count >= 1 && count <= most, count, " streams were asked for; allowed are 1 to ", most);
  Require(table.empty(), "this graph's streams are already split");
  const auto split = frames_.Emit<SplitStreams>(Frames::feeds(), count);
  for (size_t id = 0; id < count; ++id) table.push_back(split.Output(id));
}

Holder<Stream> LoweringGlobalData::GetStreamById(size_t id) const {
  return EntryOf(frames_.IsOnInit() ? init_streams_ : main_streams_, "stream", id);
}

// Init works for nodes of any stream on its only one.
size_t LoweringGlobalData::CurrentStreamId() const {
  const Node* node = frames_.node();
  return node != nullptr && !frames_.IsOnInit() ? node->stream : kDefaultMainStreamId;
}

Holder<Event> LoweringGlobalData::GetEventById(size_t id) const {
  return EntryOf(events_, "event", id);
}

Holder<Event> LoweringGlobalData::GetNotifyById(size_t id) const {
  return EntryOf(notifies_, "notify", id);
}

size_t LoweringGlobalData::GetStaticModelWsSize(Placement placement) const {
  return FindOrNull(workspace_bytes_, placement);
}

void LoweringGlobalData::SetExternalAllocator(const Holder<gs_allocators>& holder,
                                              ExecuteGraphType graph) {
  Require((graph == ExecuteGraphType::kInit ? init_l1_views_ : main_l1_views_).empty(),
          "external allocators must be registered before the first L1 is asked for");
  external_allocators_[graph] = holder;
}

Holder<L1View> LoweringGlobalData::SelectL1(ExecuteGraphType graph, Placement placement,
                                            const Holder<L1View>& fallback) {
  const auto callers = FindOrNull(external_allocators_, graph);
  if (!callers) {
    Require(bool(fallback),
            "always_external_allocator is set, but Init has no external allocators");
    return fallback;
  }
  const auto select = [&](const auto& otherwise) {
    return frames_
        .Emit<SelectL1Allocator>(callers, placement, otherwise, graph == ExecuteGraphType::kMain)
        .Output();
  };
  return fallback ? select(fallback) : select(nullptr);
}

void LoweringGlobalData::CreateL1AllocatorOnInit(Placement placement) {
  if (init_l1_views_.contains(placement)) return;
  if (!GetLoweringOption().always_external_allocator) {
    built_in_l1_allocators_[placement] = frames_.OnInit([&] {
      return frames_
          .Emit<CreateL1Allocator>(Frames::feeds(), std::cref(devices_.For(placement)), placement,
                                   limit_bytes())
          .Output();
    });
  }
  const auto built_in = FindOrNull(built_in_l1_allocators_, placement);
  init_l1_views_[placement] = frames_.ForNode(nullptr, [&] {
    return frames_.OnInit([&] { return SelectL1(ExecuteGraphType::kInit, placement, built_in); });
  });
}

Holder<L1View> LoweringGlobalData::GetOrCreateL1Allocator(Placement placement) {
  CreateL1AllocatorOnInit(placement);
  if (const auto existing = GetL1Allocator(placement)) return existing;
  const auto built_in = FindOrNull(built_in_l1_allocators_, placement);
  const auto fallback = built_in ? built_in : init_l1_views_.at(placement);
  return main_l1_views_[placement] = frames_.OnMainRoot(
             [&] { return SelectL1(ExecuteGraphType::kMain, placement, fallback); });
}

Holder<L1View> LoweringGlobalData::GetL1Allocator(Placement placement) const {
  return FindOrNull(frames_.IsOnInit() ? init_l1_views_ : main_l1_views_, placement);
}

Holder<L2Allocator> LoweringGlobalData::GetOrCreateInitL2Allocator(Placement placement) {
  if (const auto existing = GetInitL2Allocator(placement)) return existing;
  return init_l2_allocators_[placement] = frames_.OnInit([&] {
    const auto l1 = GetOrCreateL1Allocator(placement);
    const auto pools =
        frames_.OnInit([&] { return frames_.Emit<CreateL2Allocators>(Frames::feeds(), 1U); });
    return frames_.Emit<BindL2Allocator>(pools.Output(), l1, GetStream()).Output();
  });
}

Holder<L2Allocator> LoweringGlobalData::GetOrCreateL2Allocator(size_t stream_id,
                                                               Placement placement) {
  if (frames_.IsOnInit()) return GetOrCreateInitL2Allocator(placement);
  if (const auto existing = GetMainL2Allocator(stream_id, placement)) return existing;
  if (placement == Placement::kHost) GetOrCreateInitL2Allocator(placement);
  const PoolKey key = KeyOf(stream_id, placement);
  const Holder<Stream> stream = GetStreamById(key.second);
  const Holder<L1View> l1 = GetOrCreateL1Allocator(placement);
  const Holder<L2Allocator> pool = GetOrCreateAllL2Allocators(placement).Output(key.second);
  return main_l2_allocators_[key] = frames_.OnMainRoot(
             [&] { return frames_.Emit<BindL2Allocator>(pool, l1, stream).Output(); });
}

Holder<L2Allocator> LoweringGlobalData::GetInitL2Allocator(Placement placement) const {
  return FindOrNull(init_l2_allocators_, placement);
}

Holder<L2Allocator> LoweringGlobalData::GetMainL2Allocator(size_t stream_id,
                                                           Placement placement) const {
  return FindOrNull(main_l2_allocators_, KeyOf(stream_id, placement));
}

Holder<CreateL2Allocators> LoweringGlobalData::GetOrCreateAllL2Allocators(Placement placement) {
  if (const auto existing = FindOrNull(l2_allocator_sets_, placement)) return existing;
  CreateL1AllocatorOnInit(placement);  // First, so that it is released after its pools.
  return l2_allocator_sets_[placement] = frames_.OnInit([&] {
    const size_t count = placement == Placement::kHost ? 1 : devices_.stream_count();
    return frames_.Emit<CreateL2Allocators>(Frames::feeds(), count);
  });
}

std::vector<Holder<L2Allocator>> LoweringGlobalData::MainL2Allocators() const {
  std::vector<Holder<L2Allocator>> pools;
  pools.reserve(main_l2_allocators_.size());
  for (const auto& [key, pool] : main_l2_allocators_) pools.push_back(pool);
  return pools;
}

LoweringGlobalData::PoolKey LoweringGlobalData::KeyOf(size_t stream_id, Placement placement) {
  return {placement, placement == Placement::kHost ? kDefaultMainStreamId : stream_id};
}

ValueHolder LoweringGlobalData::GetOrBuild(const std::string& name,
                                           const std::function<ValueHolder()>& builder) {
  if (const auto found = named_holders_.find(name); found != named_holders_.end()) {
    return found->second;
  }
  Require(names_being_built_.insert(name).second, "the builder of '", name, "' asks for itself");
  try {
    const ValueHolder built = builder();
    names_being_built_.erase(name);
    return named_holders_[name] = built;
  } catch (...) {
    names_being_built_.erase(name);
    throw;
  }
}

ValueHolder LoweringGlobalData::GetUniqueValueHolder(const std::string& name) const {
  return FindOrNull(named_holders_, name);
}

void LoweringGlobalData::SetUniqueValueHolder(const std::string& name, const ValueHolder& holder) {
  named_holders_[name] = holder;
}

}  // namespace gs::lowering
