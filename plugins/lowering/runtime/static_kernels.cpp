#include "runtime/static_kernels.hpp"

#include <algorithm>
#include <set>
#include <utility>

namespace gs::lowering {

InstantiateStaticModel::InstantiateStaticModel(Feeds& feeds, const StaticModel& model,
                                               std::vector<gs_memory*> workspaces,
                                               std::vector<Tensor*> weights,
                                               const std::vector<Event*>& events)
    : feeds_(feeds),
      model_(model),
      fixed_workspaces_(std::move(workspaces)),
      bases_(fixed_workspaces_.size()),
      weights_(std::move(weights)) {
  for (size_t i = 0; i < events.size(); ++i) {
    const Signal& signal = model.signals[i].signal;
    signals_.emplace_back(signal, feeds.streams[signal.stream], *events[i]);
  }
}

void InstantiateStaticModel::MoveTo(std::span<gs_memory* const> workspaces) {
  bool moved = false;
  for (size_t i = 0; i < bases_.size(); ++i) {
    const gs_memory base = workspaces[i] != nullptr ? *workspaces[i] : gs_memory{};
    moved |= base.handle != bases_[i].handle || base.offset_bytes != bases_[i].offset_bytes;
    bases_[i] = base;
  }
  if (!moved) return;
  for (size_t i = 0; i < tensors_.size(); ++i) {
    const StaticModel::Slot& slot = model_.slots[i];
    if (slot.place != StaticModel::Place::kWorkspace) continue;
    const gs_memory base = bases_[static_cast<size_t>(slot.placement)];
    tensors_[i].memory = {base.handle, base.offset_bytes + slot.where};
  }
  for (size_t i = 0; i < launchers_.size(); ++i) {
    const StaticModel::Launch& planned = model_.launches[i];
    launchers_[i].SetWorkspace(tensors_[planned.workspace].memory, planned.plan.workspace_bytes);
  }
}

template <typename T>
std::vector<T*> InstantiateStaticModel::TensorsAt(const std::vector<size_t>& slots) {
  std::vector<T*> pointers;
  pointers.reserve(slots.size());
  for (const size_t slot : slots) {
    pointers.push_back(slot == StaticModel::kNoSlot ? nullptr : &tensors_[slot]);
  }
  return pointers;
}

bool InstantiateStaticModel::HasLargeTensor(const std::vector<size_t>& slots) const {
  return std::ranges::any_of(slots, [this](size_t slot) {
    return slot != StaticModel::kNoSlot && Cancellation::IsLarge(ByteSize(tensors_[slot]));
  });
}

void InstantiateStaticModel::Run() {
  tensors_.reserve(model_.slots.size());
  for (const StaticModel::Slot& slot : model_.slots) {
    gs_tensor& tensor = tensors_.emplace_back(slot.tensor);
    switch (slot.place) {
      case StaticModel::Place::kWorkspace: tensor.flags = GS_TENSOR_ON_DEVICE; break;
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
    Launcher& launcher =
        launchers_.emplace_back(*planned.node, *planned.task, binding.get(),
                                &feeds_.streams[planned.task->stream], feeds_.cancellation);
    launcher.launch().plan = planned.plan.plan.data();
    if (feeds_.cancellation.GivesTurn() || HasLargeTensor(planned.inputs) ||
        HasLargeTensor(planned.outputs)) {
      checkpoints_.push_back(launchers_.size() - 1);
    }
  }
  checkpoints_.push_back(launchers_.size());
  MoveTo(fixed_workspaces_);
  if (feeds_.accelerator != nullptr) FindReplays();
}

// A replay ends at a signal, and where the stream changes.
void InstantiateStaticModel::FindReplays() {
  std::set<size_t> signalled;
  for (const StaticModel::PlacedSignal& each : model_.signals) {
    signalled.insert(each.launches_before);
  }
  for (size_t first = 0, last = 0; first < launchers_.size(); first = last) {
    const size_t stream = model_.launches[first].task->stream;
    const auto continues = [&](size_t i) {
      return model_.launches[i].task->stream == stream && !signalled.contains(i) && IsReplayable(i);
    };
    last = first + 1;
    if (!IsReplayable(first)) continue;
    while (last < launchers_.size() && continues(last)) ++last;
    if (last == first + 1) continue;
    replays_.push_back({first, last,
                        Replay(std::span(launchers_).subspan(first, last - first),
                               feeds_.streams[stream], MovableMemoryOf(first, last))});
    std::erase_if(checkpoints_, [&](size_t i) { return i >= first && i < last; });
  }
}

bool InstantiateStaticModel::IsReplayable(size_t launch) const {
  const TaskDef& task = *model_.launches[launch].task;
  // A profile times each kernel by itself.
  if (!task.device->abilities().Has(Ability::kReplay) || TracerOf(task.observer) != nullptr) {
    return false;
  }
  // Any other upload or download would tie the recording to the caller's buffer.
  if (const StagedTransfer* transfer = launchers_[launch].staged()) {
    return ByteSize(transfer->device_side()) <= PinnedArena::kLargestCopyBytes;
  }
  return (task.kernel->flags & GS_KERNEL_REPLAYABLE) != 0 &&
         !task.device->Has(GS_BACKEND_HOST_KERNELS);
}

std::vector<const gs_memory*> InstantiateStaticModel::MovableMemoryOf(size_t first,
                                                                      size_t last) const {
  std::set<const gs_memory*> movable;
  const auto add = [&](size_t index) {
    if (index == StaticModel::kNoSlot) return;
    const StaticModel::Slot& slot = model_.slots[index];
    if (slot.place == StaticModel::Place::kExternal) movable.insert(&tensors_[index].memory);
    if (slot.place == StaticModel::Place::kWorkspace) {
      movable.insert(&bases_[static_cast<size_t>(slot.placement)]);
    }
  };
  for (size_t i = first; i < last; ++i) {
    const StaticModel::Launch& planned = model_.launches[i];
    if (const StagedTransfer* transfer = launchers_[i].staged()) {
      movable.insert(&transfer->host_side());
      add(planned.node->transfer == Transfer::kUpload ? planned.outputs[0] : planned.inputs[0]);
      continue;
    }
    std::ranges::for_each(planned.inputs, add);
    std::ranges::for_each(planned.outputs, add);
    if (planned.plan.workspace_bytes > 0) add(planned.workspace);
  }
  return {movable.begin(), movable.end()};
}

void InstantiateStaticModel::Launch(std::span<gs_memory* const> workspaces,
                                    std::span<Tensor* const> externals) {
  MoveTo(workspaces);
  for (const size_t slot : external_slots_) {
    const Tensor& external = *externals[model_.slots[slot].where];
    tensors_[slot].flags = external.flags;
    tensors_[slot].memory = external.memory;
  }
  next_checkpoint_ = 0;
  next_replay_ = 0;
  size_t launched = 0;
  for (size_t i = 0; i < signals_.size(); ++i) {
    const size_t due = model_.signals[i].launches_before;
    LaunchOrReplay(std::exchange(launched, due), due);
    signals_[i].Run();
  }
  LaunchOrReplay(launched, launchers_.size());
}

void InstantiateStaticModel::LaunchOrReplay(size_t first, size_t last) {
  while (next_replay_ < replays_.size() && replays_[next_replay_].first < last) {
    PlacedReplay& placed = replays_[next_replay_++];
    LaunchRange(std::exchange(first, placed.last), placed.first);
    feeds_.cancellation.Check();
    placed.replay.Run();
  }
  LaunchRange(first, last);
}

void InstantiateStaticModel::LaunchRange(size_t first, size_t last) {
  Launcher* launcher = launchers_.data() + first;
  try {
    while (true) {
      const size_t stop = std::min(last, checkpoints_[next_checkpoint_]);
      Launcher* const end = launchers_.data() + stop;
      for (const CallScope scope; launcher != end; ++launcher) launcher->Run(scope);
      if (stop == last) return;
      ++next_checkpoint_;
      feeds_.cancellation.Check();
    }
  } catch (const Error& error) {
    Fail(error.code(), launcher->node(), ": ", error.what());
  }
}

}  // namespace gs::lowering
