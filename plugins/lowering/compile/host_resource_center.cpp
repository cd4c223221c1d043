#include "compile/host_resource_center.hpp"

#include <cstring>
#include <utility>

namespace gs::lowering {
namespace {

std::string_view LayoutOf(const gs_weight_form& form) {
  return {form.layout, strnlen(form.layout, sizeof(form.layout))};
}

// The constant, if kernels can use it without a place in a region.
ConstantPtr InPlace(const WeightRequest& request) {
  const ConstantPtr& constant = request.value->constant;
  const size_t element_bytes = ElementBytes(request.value->type);
  if (request.read_by_host) return Aligned(constant, element_bytes);
  if (!LayoutOf(request.form).empty()) return nullptr;
  if (constant->bytes().empty()) return constant;
  if (!request.device->Has(GS_BACKEND_HOST_ADDRESSABLE)) return nullptr;
  if ((request.form.flags & GS_WEIGHT_ANY_ALIGNMENT) != 0) return constant;
  // Protobuf leaves embedded weights at arbitrary addresses, which vector loads pay for.
  const bool usable =
      constant->origin() != Constant::Origin::kModelFile && constant->IsAligned(element_bytes);
  return usable ? constant : nullptr;
}

Weight DescribeWeight(const WeightRequest& request) {
  if (ConstantPtr constant = InPlace(request)) return {.in_place = std::move(constant)};
  const Value& value = *request.value;
  const auto [high, low] = value.constant->digest();
  const std::string content = StrCat(request.device->backend_name(), '.', high, '.', low);
  const std::string_view layout = LayoutOf(request.form);
  if (layout.empty()) {
    return {.key = content, .bytes = value.constant->bytes().size()};
  }
  Require(request.form.packed_bytes <= kMaxTensorBytes, "weight '", value.name,
          "' is too large when packed");
  return {.key = StrCat(content, '.', value.type, value.shape, layout),
          .packed = true,
          .bytes = request.form.packed_bytes};
}

}  // namespace

WeightMemory::WeightMemory(const Device& device, size_t bytes)
    : device_(device), bytes_(bytes), handle_(device.Allocate(bytes)) {}

WeightMemory::~WeightMemory() { device_.Release(handle_, bytes_); }

gs_memory WeightMemory::Fill(const Weight& weight, const std::function<void(gs_memory)>& write) {
  if (weight.offset + weight.bytes > bytes_) Fail(GS_INTERNAL, "a weight lies outside its region");
  const gs_memory memory{handle_, weight.offset};
  const std::lock_guard lock(mutex_);
  if (bool& filled = filled_[weight.offset]; !filled) {
    write(memory);
    filled = true;
  }
  return memory;
}

size_t WeightRegion::Append(size_t bytes) {
  // Even an empty packed form takes room, so that an offset identifies one weight.
  return std::exchange(bytes_, bytes_ + RoundUp(std::max<size_t>(bytes, 1), GS_BLOCK_ALIGNMENT));
}

std::shared_ptr<WeightMemory> WeightRegion::Obtain() {
  const std::lock_guard lock(mutex_);
  std::shared_ptr<WeightMemory> memory = memory_.lock();
  if (!memory) memory_ = memory = std::make_shared<WeightMemory>(device_, bytes_);
  return memory;
}

bool WeightRegion::IsResident() const {
  const std::lock_guard lock(mutex_);
  return !memory_.expired();
}

void HostResourceCenter::ShareConstants(Graph& graph) {
  for (Node& node : graph.nodes) {
    for (Body& body : node.bodies) ShareConstants(body.graph);
  }
  const std::lock_guard lock(mutex_);
  for (Value& value : graph.values) {
    if (!value.constant || value.constant->origin() != Constant::Origin::kComputed) continue;
    std::weak_ptr<const Constant>& held = constants_[value.constant->digest()];
    if (ConstantPtr equal = held.lock()) {
      value.constant = std::move(equal);
    } else {
      held = value.constant;
    }
  }
}

void HostResourceCenter::PlaceWeights(std::span<const WeightRequest> requests) {
  std::map<const Device*, std::shared_ptr<WeightRegion>> new_regions;
  const std::lock_guard lock(mutex_);
  for (const WeightRequest& request : requests) {
    Weight weight = DescribeWeight(request);
    if (weight.in_place) {
      *request.result = std::make_shared<Weight>(std::move(weight));
      continue;
    }
    std::weak_ptr<const Weight>& held = weights_[weight.key];
    *request.result = held.lock();
    if (*request.result) continue;
    std::shared_ptr<WeightRegion>& region = new_regions[request.device];
    if (!region) regions_.push_back(region = std::make_shared<WeightRegion>(*request.device));
    weight.region = region;
    weight.offset = region->Append(weight.bytes);
    held = *request.result = std::make_shared<Weight>(std::move(weight));
  }
  std::erase_if(regions_, [](const auto& old) { return old.expired(); });
}

size_t HostResourceCenter::resident_bytes() const {
  const std::lock_guard lock(mutex_);
  size_t total = 0;
  for (const auto& [digest, held] : constants_) {
    if (const auto constant = held.lock()) total += constant->bytes().size();
  }
  for (const auto& held : regions_) {
    if (const auto region = held.lock(); region && region->IsResident()) total += region->bytes();
  }
  return total;
}

}  // namespace gs::lowering
