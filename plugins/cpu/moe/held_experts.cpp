#include "moe/held_experts.hpp"

#include <cstring>
#include <utility>

#include "backend/memory.hpp"
#include "gearshift/cpp/file_pages.hpp"

namespace gs::cpu {
namespace {

// Small experts share a block, so that they lie on huge pages too. Unused slots are not resident.
constexpr size_t kExpertBlockBytes = 16 * kHugePageBytes;

// All of it, since a page fault maps neighbouring experts as well.
void EvictIfMapped(const gs_tensor& tensor) {
  if ((tensor.flags & GS_TENSOR_MAPPED) == 0) return;
  EvictFilePages({static_cast<const std::byte*>(Data<const void>(tensor)), ByteSize(tensor)});
}

}  // namespace

HeldExperts::HeldExperts(const MoeLayer& layer, Node node)
    : layer_(layer), slots_(layer.expert_count()) {
  WorkspaceLayout layout;
  const auto part_of = [&](size_t matrices, size_t biases) {
    const bool biased = node.HasInput(biases);
    RequireSupport(!biased || node.IsConstant(biases),
                   "experts that are held apart need constant biases");
    return Part{.input = matrices,
                .matrices = node.input(matrices),
                .biases = biased ? node.input(biases) : gs_tensor{},
                .matrix_offset = layout.Add(layer.Layout(matrices).element_count()),
                .bias_offset = layout.Add(biased ? layer.Columns(matrices) : 0)};
  };
  parts_ = {part_of(MoeLayer::kFc1, MoeLayer::kFc1Bias),
            part_of(MoeLayer::kFc2, MoeLayer::kFc2Bias)};
  slot_floats_ = layout.count();
  free_slots_.reserve(slots_.size());  // So that Drop cannot fail.
}

void HeldExperts::Hold(Device& device, size_t expert) {
  if (expert >= slots_.size()) {
    Fail(GS_OUT_OF_RANGE, "there is no expert ", expert, " in a layer of ", slots_.size());
  }
  if (Holds(expert)) return;
  if (free_slots_.empty()) AddBlock();
  float* slot = slots_[expert] = free_slots_.back();
  free_slots_.pop_back();

  for (const Part& part : parts_) {
    layer_.Pack(device, part.input, Data<const float>(part.matrices), expert,
                slot + part.matrix_offset);
    if (part.biases.type == 0) continue;
    const size_t bytes = layer_.Columns(part.input) * sizeof(float);
    const auto* biases = static_cast<const std::byte*>(Data<const void>(part.biases));
    std::memcpy(slot + part.bias_offset, biases + expert * bytes, bytes);
  }
  for (const Part& part : parts_) {
    EvictIfMapped(part.matrices);
    EvictIfMapped(part.biases);
  }
}

void HeldExperts::Drop(size_t expert) {
  if (Holds(expert)) free_slots_.push_back(std::exchange(slots_[expert], nullptr));
}

ExpertWeights HeldExperts::WeightsOf(size_t expert) const {
  const float* slot = slots_[expert];
  const auto layer_of = [&](const Part& part) {
    return ExpertLayer{slot + part.matrix_offset,
                       part.biases.type != 0 ? slot + part.bias_offset : nullptr};
  };
  return {layer_of(parts_[0]), layer_of(parts_[1])};
}

void HeldExperts::AddBlock() {
  const size_t each = DivideUp(kExpertBlockBytes, expert_bytes());
  const size_t count = std::min(each, slots_.size() - blocks_.size() * each);
  const size_t bytes = count * expert_bytes();
  std::unique_ptr<float, BlockDeleter> block(static_cast<float*>(AllocateBlock(bytes)), {bytes});
  float* start = blocks_.emplace_back(std::move(block)).get();
  for (size_t slot = count; slot-- > 0;) free_slots_.push_back(start + slot * slot_floats_);
}

void HeldExperts::BlockDeleter::operator()(float* block) const { ReleaseBlock(block, bytes); }

}  // namespace gs::cpu
