#include "compile/host_resource_center.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "gearshift/cpp/usable_memory.hpp"
#include "gearshift/deferred.h"
#include "gearshift/steps/amounts.hpp"

namespace gs::lowering {
namespace {

Weight DescribePacked(const WeightRequest& request, std::string_view layout) {
  const Value& value = *request.value;
  Require(request.form.packed_bytes <= kMaxTensorBytes, "weight '", value.name,
          "' is too large when packed");
  return {.key = StrCat(request.device->backend_name(), '.', value.constant->digest(), '.',
                        value.type, value.shape, layout),
          .device = request.device,
          .packed = true,
          .packed_in_parts = (request.form.flags & GS_WEIGHT_PACKED_IN_PARTS) != 0,
          .bytes = request.form.packed_bytes};
}

Weight DescribePlain(const WeightRequest& request) {
  const ConstantPtr& constant = request.value->constant;
  const Device& device = *request.device;
  // A mapping has embedded weights at arbitrary addresses, which vector loads pay for.
  const bool is_embedded = constant->origin() == Constant::Origin::kModelFile;
  const bool can_stay = device.Has(GS_BACKEND_HOST_ADDRESSABLE) &&
                        ((request.form.flags & GS_WEIGHT_ANY_ALIGNMENT) != 0 ||
                         (!is_embedded && constant->IsAligned(ElementBytes(request.value->type))));
  Weight weight{
      .device = &device, .bytes = constant->size(), .in_place = can_stay ? constant : nullptr};
  if (weight.bytes == 0) return {.in_place = constant};
  if (can_stay && constant->origin() == Constant::Origin::kExternalFile) return weight;
  // An embedded table is known by its place, so that a mapped one is never read whole.
  weight.key = can_stay && is_embedded
                   ? StrCat(device.backend_name(), '@', reinterpret_cast<uintptr_t>(&*constant))
                   : StrCat(device.backend_name(), '.', constant->digest());
  return weight;
}

// Memory is promised without limit, so a model that is too large would load until it is killed.
void RequireHostMemory(size_t bytes) {
  constexpr size_t kNotWorthAsking = size_t{64} << 20;
  if (bytes < kNotWorthAsking) return;
  if (const uint64_t usable = UsableMemory(); bytes > usable) {
    Fail(GS_OUT_OF_MEMORY, "its weights need ", BytesText(bytes), " of memory, but only ",
         BytesText(usable), " is free");
  }
}

}  // namespace

HostResourceCenter::HostResourceCenter(const Devices& devices, gs_region buffer)
    : devices_(devices), buffer_(buffer) {
  Require(buffer.address != nullptr || buffer.bytes == 0, "the weight buffer has no address");
  Require(reinterpret_cast<uintptr_t>(buffer.address) % GS_BLOCK_ALIGNMENT == 0,
          "the weight buffer is not aligned to ", GS_BLOCK_ALIGNMENT, " bytes");
}

ConstantPtr HostResourceCenter::Share(const ConstantPtr& constant) {
  if (!constant->is_derived()) return constant;
  const Digest digest = constant->digest();
  const std::lock_guard lock(constants_mutex_);
  std::weak_ptr<const Constant>& held = constants_[digest];
  if (ConstantPtr equal = held.lock()) return equal;
  held = constant;
  return constant;
}

void HostResourceCenter::ShareConstants(Graph& graph) {
  for (Node& node : graph.nodes) {
    for (Body& body : node.bodies) ShareConstants(body.graph);
  }
  for (Value& value : graph.values) {
    if (value.constant) value.constant = Share(value.constant);
  }
}

ConstantPtr HostResourceCenter::ElementsOf(const Value& value) {
  return Share(Aligned(value.constant, ElementBytes(value.type)));
}

Weight HostResourceCenter::Describe(const WeightRequest& request) {
  if (request.read_by_host) return {.in_place = ElementsOf(*request.value)};
  if ((request.form.flags & GS_WEIGHT_DEFERRED) != 0) return {.deferred = true};
  const std::string_view layout(request.form.layout,
                                strnlen(request.form.layout, sizeof(request.form.layout)));
  return layout.empty() ? DescribePlain(request) : DescribePacked(request, layout);
}

void HostResourceCenter::PlaceWeights(std::span<const WeightRequest> requests,
                                      const StoredWeights& stored) {
  // This can read all the weights, and the statistics of programs that are running need the lock.
  std::vector<Weight> described(requests.size());
  std::ranges::transform(requests, described.begin(), [&](auto& each) { return Describe(each); });

  const std::lock_guard lock(mutex_);
  ForgetEnded();
  std::vector<std::shared_ptr<Weight>> fresh;
  for (size_t i = 0; i < requests.size(); ++i) {
    const WeightRequest& request = requests[i];
    Weight& weight = described[i];
    if (weight.key.empty()) {
      *request.result = std::make_shared<Weight>(std::move(weight));
      continue;
    }
    std::weak_ptr<const Weight>& held = weights_[weight.key];
    *request.result = held.lock();
    if (*request.result) continue;
    if (const auto found = stored.find(weight.key);
        found != stored.end() && found->second->size() == weight.bytes) {
      weight.stored = found->second;
      if (weight.device->Has(GS_BACKEND_HOST_ADDRESSABLE)) weight.in_place = weight.stored;
    }
    held = *request.result = fresh.emplace_back(std::make_shared<Weight>(std::move(weight)));
  }
  LayOut(fresh);
  for (const WeightRequest& request : requests) {
    const ConstantPtr& constant = (*request.result)->in_place;
    if (constant && constant->origin() != Constant::Origin::kComputed) kept_.insert(constant);
  }

  // An earlier program may have brought its own copy.
  for (const auto& [key, copy] : stored) {
    const std::shared_ptr<const Weight> weight = weights_[key].lock();
    if (!weight || weight->in_place != copy) copy->Evict();
  }
}

// Gears come and go for as long as a server runs, each with constants of its own.
void HostResourceCenter::ForgetEnded() {
  const auto has_ended = [](const auto& held) { return held.expired(); };
  const auto names_ended = [](const auto& entry) { return entry.second.expired(); };
  std::erase_if(regions_, has_ended);
  std::erase_if(kept_, has_ended);
  std::erase_if(weights_, names_ended);
  const std::lock_guard lock(constants_mutex_);
  std::erase_if(constants_, names_ended);
}

void HostResourceCenter::LayOut(std::span<const std::shared_ptr<Weight>> fresh) {
  size_t need = 0;
  size_t new_bytes = 0;
  for (const auto& weight : fresh) {
    if (weight->device != &devices_.cpu()) continue;
    need += weight->room();
    if (!weight->in_place) new_bytes += weight->room();
  }
  std::byte* const buffer = TakeFromBuffer(need);
  if (buffer == nullptr) RequireHostMemory(new_bytes);

  std::map<const Device*, std::shared_ptr<WeightRegion>> new_regions;
  for (const auto& weight : fresh) {
    std::byte* const given = weight->device == &devices_.cpu() ? buffer : nullptr;
    if (given != nullptr) weight->in_place = nullptr;
    if (weight->in_place) continue;
    std::shared_ptr<WeightRegion>& region = new_regions[weight->device];
    if (!region)
      regions_.push_back(region = std::make_shared<WeightRegion>(*weight->device, given));
    weight->region = region;
    weight->offset = region->Append(*weight);
  }
}

// Null if the caller gave no buffer, or what the live regions leave of it is too small.
std::byte* HostResourceCenter::TakeFromBuffer(size_t bytes) const {
  auto* const start = static_cast<std::byte*>(buffer_.address);
  if (start == nullptr || bytes == 0) return nullptr;
  size_t used = 0;
  for (const auto& held : regions_) {
    if (const auto region = held.lock(); region && region->given() != nullptr) {
      used = std::max(used, static_cast<size_t>(region->given() - start) + region->bytes());
    }
  }
  if (bytes <= buffer_.bytes - used) return start + used;
  devices_.host().Log(GS_LOG_WARNING, "the weight buffer has ", buffer_.bytes,
                      " bytes and at least ", used + bytes,
                      " are needed, so the weights are placed elsewhere");
  return nullptr;
}

size_t HostResourceCenter::resident_bytes() const {
  const std::scoped_lock lock(mutex_, constants_mutex_);
  size_t total = 0;
  for (const auto& [digest, held] : constants_) {
    const auto constant = held.lock();
    if (constant && constant->origin() == Constant::Origin::kComputed) {
      total += constant->size();
    }
  }
  for (const auto& held : kept_) {
    const auto constant = held.lock();
    if (constant && constant->has_own_memory()) total += constant->size();
  }
  for (const auto& held : regions_) {
    if (const auto region = held.lock(); region && region->IsResident()) total += region->bytes();
  }
  return total;
}

size_t HostResourceCenter::buffer_need() const {
  const std::lock_guard lock(mutex_);
  size_t total = 0;
  for (const auto& [key, held] : weights_) {
    const auto weight = held.lock();
    if (weight && weight->device == &devices_.cpu()) total += weight->room();
  }
  return total;
}

}  // namespace gs::lowering
