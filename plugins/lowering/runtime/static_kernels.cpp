#include "runtime/static_kernels.hpp"

namespace gs::lowering {

InstantiateStaticModel::InstantiateStaticModel(const StaticModel& model, const Device& device,
                                               const gs_memory& workspace,
                                               std::vector<Tensor*> weights)
    : model_(model), device_(device), workspace_(workspace), weights_(std::move(weights)) {}

template <typename T>
std::vector<T*> InstantiateStaticModel::TensorsAt(const std::vector<size_t>& slots) {
  std::vector<T*> pointers;
  pointers.reserve(slots.size());
  for (const size_t slot : slots) {
    pointers.push_back(slot == StaticModel::kNoSlot ? nullptr : &tensors_[slot]);
  }
  return pointers;
}

void InstantiateStaticModel::Run() {
  tensors_.reserve(model_.slots.size());
  for (const StaticModel::Slot& slot : model_.slots) {
    gs_tensor& tensor = tensors_.emplace_back(slot.tensor);
    switch (slot.place) {
      case StaticModel::Place::kWorkspace:
        tensor.flags = GS_TENSOR_ON_DEVICE;
        tensor.memory = InWorkspace(slot.where);
        break;
      case StaticModel::Place::kWeight:
        tensor.flags = weights_[slot.where]->flags;
        tensor.memory = weights_[slot.where]->memory;
        break;
      case StaticModel::Place::kExternal: external_slots_.push_back(tensors_.size() - 1); break;
    }
  }
  for (const StaticModel::Launch& planned : model_.launches) {
    const NodeBinding& binding =
        bindings_.emplace_back(*planned.node, TensorsAt<const gs_tensor>(planned.inputs),
                               TensorsAt<gs_tensor>(planned.outputs));
    gs_launch launch = planned.task->LaunchFor(binding.get(), device_);
    launch.plan = planned.plan.plan.data();
    launch.workspace = InWorkspace(planned.workspace_offset);
    records_.push_back({planned.task->kernel->launch, launch});
  }
}

void InstantiateStaticModel::Launch(std::span<Tensor* const> externals, const Stream& stream) {
  for (const size_t slot : external_slots_) {
    const Tensor& external = *externals[model_.slots[slot].where];
    tensors_[slot].flags = external.flags;
    tensors_[slot].memory = external.memory;
  }
  for (Record& record : records_) {
    record.launch.stream = stream.get();
    if (gs_status* status = record.function(&record.launch)) [[unlikely]] {
      WithContext([status] { Check(status); }, *model_.launches[&record - records_.data()].node);
    }
  }
}

}  // namespace gs::lowering
