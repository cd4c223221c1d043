#include "operators/split/split_layers.hpp"

#include <numeric>

#include "device/gpu.hpp"
#include "operators/split/hottest.hpp"

namespace gs::gpu {
namespace {

std::string OptionOf(const gs_device& device, std::string_view name) {
  return std::string(FindOption(OptionView(device.options).get(), name));
}

std::shared_ptr<gs_device> OpenCpu(const gs_device& beside) {
  const auto backend = beside.host.Acquire<gs_backend>("backend.cpu", "1", GS_BACKEND_ID);
  gs_device* cpu = nullptr;
  Check(backend->open(backend.self, OptionView(beside.options).get(), &cpu));
  return {cpu, backend->close};
}

}  // namespace

SplitLayers& SplitLayers::Of(gs_device* device) {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  if (!device->split_layers) device->split_layers = std::make_shared<SplitLayers>(*device);
  return *device->split_layers;
}

size_t SplitLayers::HotCountOf(gs_device* device) {
  return NumberFromText<size_t>(OptionOf(*device, "device_experts")).value_or(SIZE_MAX);
}

SplitLayers::SplitLayers(gs_device& device)
    : device_(device),
      store_(OptionOf(device, "load_store")),
      cpu_experts_(device.host.Acquire<gs_experts>("experts.cpu", "1", GS_EXPERTS_ID).table),
      cpu_(OpenCpu(device)) {
  if (!store_.empty()) ranked_ = RankExperts(device.host, store_, OptionOf(device, "load_label"));
}

SplitLayer& SplitLayers::Add(const Launch& launch, const Experts& experts) {
  const std::lock_guard lock(mutex_);
  layers_.emplace_back(launch, experts, FirstHot(experts), cpu_experts_, cpu_.get());
  numbers_.emplace(launch.index(), layers_.size() - 1);
  return layers_.back();
}

std::vector<size_t> SplitLayers::FirstHot(const Experts& experts) const {
  const size_t count = HotCountOf(&device_);
  std::vector<size_t> hot(count != SIZE_MAX ? count : 0);
  std::iota(hot.begin(), hot.end(), 0);
  if (store_.empty()) return hot;
  Require(layers_.size() < ranked_.size(), store_, " has the load of ", ranked_.size(),
          " MoE layers, and the model has more");
  const std::span<const size_t> ranked = ranked_[layers_.size()];
  Require(ranked.size() == experts.count(), store_, " has the load of ", ranked.size(),
          " experts in this layer, and the model has ", experts.count());
  std::ranges::copy(ranked.first(hot.size()), hot.begin());
  return hot;
}

std::pair<const SplitLayer*, size_t> SplitLayers::Find(size_t node_index) const {
  const std::lock_guard lock(mutex_);
  Require(store_.empty() || layers_.size() == ranked_.size(), store_, " has the load of ",
          ranked_.size(), " MoE layers, and the model has ", layers_.size());
  const size_t number = numbers_.at(node_index);
  return {&layers_[number], number};
}

}  // namespace gs::gpu
