#include "moe/held_experts.hpp"

#include <cstring>
#include <utility>

#include "backend/memory.hpp"
#include "gearshift/cpp/file_pages.hpp"
#include "gearshift/deferred.h"

namespace gs::cpu {
namespace {

// Small experts share a block, so that they lie on huge pages too. Unused slots are not resident.
constexpr size_t kExpertBlockBytes = 16 * kHugePageBytes;

// One expert's bytes of a weight, in host memory of any alignment.
class ExpertShare {
 public:
  ExpertShare(const gs_tensor& weight, size_t expert, size_t bytes) : weight_(weight) {
    if ((weight.flags & GS_TENSOR_DEFERRED) == 0) {
      data_ = Data<const std::byte>(weight) + expert * bytes;
      return;
    }
    copy_ = {static_cast<std::byte*>(AllocateBlock(bytes + 1)),
             [bytes](std::byte* block) { ReleaseBlock(block, bytes + 1); }};
    data_ = copy_.get();
    const auto* deferred = static_cast<const gs_deferred*>(weight.memory.handle);
    Check(deferred->read(deferred, expert * bytes, bytes, copy_.get()));
  }
  ExpertShare(const ExpertShare&) = delete;
  ExpertShare& operator=(const ExpertShare&) = delete;

  // All of the weight, since a page fault maps neighbouring experts as well.
  ~ExpertShare() {
    if ((weight_.flags & GS_TENSOR_MAPPED) == 0) return;
    EvictFilePages({Data<const std::byte>(weight_), weight_bytes_});
  }

  const std::byte* data() const { return data_; }

 private:
  const gs_tensor& weight_;
  size_t weight_bytes_ = ByteSize(weight_);
  std::shared_ptr<std::byte> copy_;
  const std::byte* data_;
};

}  // namespace

HeldExperts::HeldExperts(const MoeLayer& layer, Node node)
    : layer_(layer), slots_(layer.expert_count()) {
  WorkspaceLayout layout;
  const auto source_of = [&](size_t input, size_t floats) {
    if (!node.HasInput(input)) return Source{};
    RequireSupport(node.IsConstant(input), "experts that are held apart need constant biases");
    return Source{node.input(input), layout.Add(floats)};
  };
  for (size_t product = 0; product < sources_.size(); ++product) {
    const ModelWeights& weights = layer.form().products[product];
    for (size_t part = 0; part < kWeightPartCount; ++part) {
      const size_t input = weights.parts[part].input;
      sources_[product].parts[part] = source_of(input, weights.PackedBytes(input) / sizeof(float));
      gs_weight_form form{.struct_size = sizeof(form)};
      weights.Describe(input, 1, form);
      layout_ += StrCat(form.layout, ':', form.packed_bytes, ' ');
    }
    sources_[product].biases = source_of(layer.bias_input(product), weights.form.columns);
  }
  slot_floats_ = layout.count();
  free_slots_.reserve(slots_.size());  // So that Drop cannot fail.

  const Source choice_bias = source_of(layer.choice_bias_input(), 0);
  if (choice_bias.tensor.type == 0) return;
  choice_bias_.resize(layer.expert_count());
  const size_t bytes = ByteSize(choice_bias.tensor);
  std::memcpy(choice_bias_.data(), ExpertShare(choice_bias.tensor, 0, bytes).data(), bytes);
}

template <typename Fill>
void HeldExperts::FillSlot(size_t expert, const Fill& fill) {
  if (expert >= slots_.size()) {
    Fail(GS_OUT_OF_RANGE, "there is no expert ", expert, " in a layer of ", slots_.size());
  }
  if (Holds(expert)) return;
  if (free_slots_.empty()) AddBlock();
  fill(free_slots_.back());
  slots_[expert] = free_slots_.back();
  free_slots_.pop_back();
}

void HeldExperts::Hold(Device& device, size_t expert) {
  FillSlot(expert, [&](float* slot) { Pack(device, expert, slot); });
}

void HeldExperts::Adopt(size_t expert, const void* packed) {
  FillSlot(expert, [&](float* slot) { std::memcpy(slot, packed, expert_bytes()); });
}

void HeldExperts::Pack(Device& device, size_t expert, float* slot) const {
  for (size_t product = 0; product < sources_.size(); ++product) {
    const ModelWeights& weights = layer_.form().products[product];
    const auto& [parts, biases] = sources_[product];
    for (size_t part = 0; part < kWeightPartCount && parts[part].tensor.type != 0; ++part) {
      const auto& [input, stored, elements] = weights.parts[part];
      const ExpertShare share(parts[part].tensor, expert, elements * BitsOf(stored.type) / 8);
      weights.Pack(device, input, share.data(), 0, slot + parts[part].offset);
    }
    if (biases.tensor.type == 0) continue;
    const size_t bytes = weights.form.columns * sizeof(float);
    std::memcpy(slot + biases.offset, ExpertShare(biases.tensor, expert, bytes).data(), bytes);
  }
}

void HeldExperts::Drop(size_t expert) {
  if (Holds(expert)) free_slots_.push_back(std::exchange(slots_[expert], nullptr));
}

ExpertWeights HeldExperts::WeightsOf(size_t expert) const {
  const auto held = [slot = slots_[expert]](const Source& source) -> const float* {
    return source.tensor.type != 0 ? slot + source.offset : nullptr;
  };
  ExpertWeights weights{};
  for (size_t product = 0; product < weights.size(); ++product) {
    std::ranges::transform(sources_[product].parts, weights[product].packed.begin(), held);
    weights[product].bias = held(sources_[product].biases);
  }
  return weights;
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
