#include "operators/split/live_split.hpp"

#include "device/gpu.hpp"
#include "gearshift/cpp/stopwatch.hpp"

struct gs_expert_split : gs::gpu::LiveSplit {
  using LiveSplit::LiveSplit;
};

namespace gs::gpu {

void LiveSplit::Add(gs_device& device, SplitLayer& layer) {
  device_ = &device;
  has_slots_ = SplitLayers::HotCountOf(&device) != SIZE_MAX;
  layers_.push_back(&layer);
  windows_.AddLayer(layer.expert_count());
}

const gs_arrangement& LiveSplit::Meet(uint32_t flags) {
  if (layers_.empty()) return arrangement_;
  if (listed_experts_.empty()) ListExperts();
  if ((flags & GS_MEETING_RAN_REQUEST) != 0) windows_.EndStep();
  if (!can_move_) return arrangement_;

  const bool is_moving = !swaps_.empty();
  const Stopwatch pause;
  if (const OwnedStatus failure(Guard([&] { is_moving ? MoveOne() : Look(); })); failure) {
    device_->host.Log(GS_LOG_WARNING, "the experts stay where they are: ", failure->message);
    can_move_ = false;
    swaps_.clear();
  }
  if (is_moving) {
    windows_.RestAfter(pause.seconds());
    coming_.longest_pause_seconds = std::max(coming_.longest_pause_seconds, pause.seconds());
  }
  if (is_moving && swaps_.empty() && coming_.moves > 0) {
    arrangement_ = coming_;
    ListExperts();
  }
  const bool is_due = can_move_ && windows_.has_news();
  arrangement_.activity = is_due ? GS_EXPERTS_PLANNING : GS_EXPERTS_SETTLED;
  if (!swaps_.empty()) arrangement_.activity = GS_EXPERTS_MOVING;
  return arrangement_;
}

void LiveSplit::Look() {
  if (!windows_.TakeLook()) return;
  const Stopwatch watch;
  if (!has_slots_) MakeSlots();
  CpuLoad load;
  for (size_t layer = 0; layer < layers_.size(); ++layer) {
    const size_t usual = std::max<size_t>(layers_[layer]->expert_count() / 4, 1);
    std::ranges::copy(ChooseSwaps(windows_, layer, layers_[layer]->slots(),
                                  max_moves_ != SIZE_MAX ? max_moves_ : usual, load),
                      std::back_inserter(swaps_));
  }
  coming_ = {.struct_size = sizeof(gs_arrangement),
             .place_count = arrangement_.place_count,
             .rebalances = arrangement_.rebalances + 1,
             .before = load.before / load.all,
             .after = load.after / load.all};
  windows_.RestAfter(watch.seconds());
}

// Only now, since the other weights and the cache of keys have come first. The other half of the
// free memory stays for larger steps than there have been.
void LiveSplit::MakeSlots() {
  size_t bytes_for_one_each = 0;
  for (const SplitLayer* layer : layers_) bytes_for_one_each += layer->expert_bytes();
  const size_t count = device_->gpu.FreeBytes(device_->memory_limit_bytes) / 2 / bytes_for_one_each;
  if (count == 0) {
    Fail(GS_OUT_OF_MEMORY, "one of each layer takes ", bytes_for_one_each,
         " bytes, which is more than half of the device's free memory");
  }
  for (SplitLayer* layer : layers_) layer->MakeSlots(std::min(count, layer->expert_count()));
  has_slots_ = true;
}

void LiveSplit::MoveOne() {
  const Swap swap = swaps_.front();
  layers_[swap.layer]->Put(swap.expert, swap.slot);
  swaps_.pop_front();
  ++coming_.moves;
}

void LiveSplit::ListExperts() {
  size_t width = 0;
  for (const SplitLayer* layer : layers_) width = std::max(width, layer->expert_count());
  listed_experts_.assign(layers_.size() * arrangement_.place_count * width, -1);
  int32_t* row = listed_experts_.data();
  for (const SplitLayer* layer : layers_) {
    int32_t* on_cpu = row;
    for (int32_t expert = 0; std::cmp_less(expert, layer->expert_count()); ++expert) {
      if (std::ranges::count(layer->slots(), expert) == 0) *on_cpu++ = expert;
    }
    std::ranges::copy(layer->slots(), row + width);
    row += arrangement_.place_count * width;
  }
  arrangement_.layer_count = layers_.size();
  arrangement_.slots_per_place = width;
  arrangement_.experts = listed_experts_.data();
}

gs_status* AttachLiveSplit(const gs_operators& kernels, gs_model_source* source, size_t max_moves,
                           gs_expert_split** out) {
  return Guard([&] {
    RequireStruct(source);
    Require(source->kernels == nullptr, "the model's source has kernels of its own already");
    *out = new gs_expert_split(max_moves);
    source->kernels = &kernels;
    source->kernel_context = static_cast<LiveSplit*>(*out);
  });
}

gs_hot_experts HotExpertsTable(decltype(gs_hot_experts::attach) attach) {
  return {.struct_size = sizeof(gs_hot_experts),
          .attach = attach,
          .destroy = [](gs_expert_split* split) { delete split; },
          .meet =
              [](gs_expert_split* split, uint32_t flags, const gs_arrangement** out) {
                return Guard([&] { *out = &split->Meet(flags); });
              }};
}

}  // namespace gs::gpu
