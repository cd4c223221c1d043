#include "runtime/control_kernels.hpp"

#include <cstring>
#include <limits>
#include <utility>

#include "graph/control_layout.hpp"

namespace gs::lowering {
namespace {

// A constant may lie at any alignment.
template <typename T>
T OnlyElement(const Tensor& tensor, const char* role) {
  Require(tensor.bytes == sizeof(T), role, " is ", tensor.shape, ", but must have one element");
  T element{};
  std::memcpy(&element, gs_memory_address(tensor.memory), sizeof(T));
  return element;
}

bool IsTrue(const Tensor& condition) {
  return OnlyElement<uint8_t>(condition, "the condition") != 0;
}

}  // namespace

void BodyResult::Release() {
  pool_.Free(std::exchange(block_, {}));
  pool_.Free(std::exchange(staged_, {}));
  staged_shape_.reset();
}

L2Allocator::Block BodyResult::CopyInto(size_t capacity, const Tensor& source) {
  const L2Allocator::Block block = pool_.Allocate(capacity, Usage::kNodeOutput);
  if (source.bytes > 0) {
    std::memcpy(gs_memory_address(block.memory), gs_memory_address(source.memory), source.bytes);
  }
  return block;
}

void BodyResult::Stage(const Tensor& source) {
  staged_ = CopyInto(source.bytes, source);
  staged_shape_ = source.shape;
}

void BodyResult::Commit() {
  if (!staged_shape_) return;
  pool_.Free(std::exchange(block_, std::exchange(staged_, {})));
  tensor_.SetShape(*staged_shape_);
  tensor_.memory = block_.memory;
  staged_shape_.reset();
}

void* BodyResult::Allocate(const gs_shape& shape) {
  tensor_.SetShape(shape);
  block_ = pool_.Allocate(tensor_.bytes, Usage::kNodeOutput);
  tensor_.memory = block_.memory;
  return gs_memory_address(tensor_.memory);
}

// The block doubles, so that all additions together take linear time.
void BodyResult::AddBytes(const Tensor& source) {
  const size_t filled = tensor_.bytes;
  if (filled + source.bytes > block_.bytes) {
    pool_.Free(std::exchange(block_, CopyInto(2 * filled + source.bytes, tensor_)));
  }
  tensor_.memory = block_.memory;
  if (source.bytes > 0) {
    std::memcpy(Data<std::byte>(tensor_) + filled, gs_memory_address(source.memory), source.bytes);
  }
}

void BodyResult::Extend(const Tensor& source) {
  AddBytes(source);
  tensor_.SetShape(MakeShape({static_cast<int64_t>(tensor_.bytes + source.bytes)}));
}

void BodyResult::Append(const Tensor& source) {
  gs_shape shape = MakeShape({steps_});
  for (const int64_t size : source.shape) gs::Append(shape, size);
  Require(steps_ == 0 || shape == tensor_.shape, "iteration ", steps_, " gives ", source.shape,
          ", which cannot be stacked on ", tensor_.shape);
  tensor_.SetShape(shape);
  AddBytes(source);
  shape.sizes[0] = ++steps_;
  tensor_.SetShape(shape);
}

void BodyResult::Finish() {
  if (steps_ > 0) return;
  gs_shape empty = declared_;
  for (int64_t& size : std::span(empty.sizes, empty.rank)) size = std::max<int64_t>(size, 0);
  tensor_.SetShape(empty);
}

void YieldResult::Run() {
  switch (manner_) {
    case Manner::kReplaces: return result_.Stage(source_);
    case Manner::kStacks: return result_.Append(source_);
    case Manner::kExtends: return result_.Extend(source_);
  }
}

void RunIf::Run() {
  (IsTrue(condition_) ? then_ : else_)->Run();
  for (BodyResult* result : results_) result->Commit();
}

LoopState::LoopState(const Value& count_input, const Value& condition_input)
    : tensors{TensorFor(count_input, 0), TensorFor(condition_input, 0)} {
  tensors[kLoopCount].memory.handle = &iteration;
  tensors[kLoopCondition].memory.handle = &condition;
}

void YieldCondition::Run() { state_.goes_on = IsTrue(source_); }

void RunLoop::Run() {
  const int64_t count = inputs_[kLoopCount] != nullptr
                            ? OnlyElement<int64_t>(*inputs_[kLoopCount], "the count")
                            : std::numeric_limits<int64_t>::max();
  state_.goes_on = inputs_[kLoopCondition] == nullptr || IsTrue(*inputs_[kLoopCondition]);
  const std::span carried = std::span(results_).first(inputs_.size() - kFirstCarried);
  for (size_t i = 0; i < carried.size(); ++i) carried[i]->Stage(*inputs_[kFirstCarried + i]);
  for (state_.iteration = 0;; ++state_.iteration) {
    for (BodyResult* result : carried) result->Commit();
    if (state_.iteration >= count || !state_.goes_on) break;
    cancellation_.Check();
    body_->Run();
  }
  for (BodyResult* stacked : std::span(results_).subspan(carried.size())) stacked->Finish();
}

}  // namespace gs::lowering
