#include "runtime/output_kernels.hpp"

namespace gs::lowering {
namespace {

constexpr size_t kMaxConfirmedShapes = 256;

}  // namespace

void FeedOutputs::Run() const {
  const bool trusts = option_.trust_shape_on_out_tensor;
  if (feeds_.buffers.empty()) {
    Require(graph_.outputs.empty() || !(trusts || option_.always_zero_copy), "the option ",
            trusts ? "trust_shape_on_out_tensor" : "always_zero_copy",
            " needs a buffer for each output");
    return;
  }
  for (size_t index = 0; index < graph_.outputs.size(); ++index) {
    const Value& output = declared(index);
    if (trusts) CheckTrustedShape(index, output.any_rank ? trusted_shape(index) : output.shape);
    const gs_shape& shape = trusts ? trusted_shape(index) : output.shape;
    if (IsStatic(shape)) AcceptBuffer(index, shape, ByteSize(output.type, shape));
  }
}

void FeedOutputs::CheckTrustedShape(size_t index, const gs_shape& known) const {
  const gs_shape& given = trusted_shape(index);
  Require(given.rank <= GS_MAX_RANK, "output ", index, " was given the rank ", given.rank);
  Require(IsStatic(given) && Fits(given, known), "output ", index, " was given the shape ", given,
          ", but is ", known);
}

void FeedOutputs::CheckMemory(const char* kind, size_t index, void* data, size_t bytes) const {
  const Value& output = declared(index);
  if (!output.on_accelerator) [[likely]] {
    Require(IsAlignedFor(data, output.type), "the ", kind, " for output ", index,
            " is not aligned to its elements");
  } else if (bytes > 0) {
    WithContext([&] { feeds_.accelerator->CheckMemory({data, 0}, bytes); }, "output ", index,
                ", which the option device_outputs names");
  }
}

bool FeedOutputs::AcceptBuffer(size_t index, const gs_shape& shape, size_t bytes) const {
  gs_output_buffer& buffer = feeds_.buffers[index];
  if (option_.trust_shape_on_out_tensor) {
    CheckTrustedShape(index, shape);
  } else {
    buffer.shape = shape;
  }
  const size_t available = buffer.data != nullptr ? buffer.bytes : 0;
  if (bytes <= available) {
    CheckMemory("buffer", index, buffer.data, bytes);
    return true;
  }
  if (!option_.always_zero_copy && feeds_.outputs.allocate != nullptr) return false;
  Fail(GS_OUT_OF_RANGE, "output ", index, " is ", shape, " and needs ", bytes,
       " bytes, but its buffer has ", available);
}

void* FeedOutputs::Place(size_t index, const gs_shape& shape, size_t bytes) const {
  if (!feeds_.buffers.empty() && AcceptBuffer(index, shape, bytes)) {
    return feeds_.buffers[index].data;
  }
  const gs_type type = declared(index).type;
  void* address = feeds_.outputs.allocate(feeds_.outputs.context, index, type, &shape, bytes);
  if (bytes == 0) return address;
  if (address == nullptr) {
    Fail(GS_OUT_OF_MEMORY, "the caller gave no memory for output ", index, " (", bytes, " bytes)");
  }
  CheckMemory("memory", index, address, bytes);
  return address;
}

AllocateOutput::AllocateOutput(const FeedOutputs& outputs, size_t index, Tensor& tensor)
    : outputs_(outputs),
      index_(index),
      shape_(IsStatic(outputs.declared(index).shape) ? outputs.declared(index).shape
                                                     : tensor.shape),
      tensor_(tensor) {}

void CopyOutput::Run() {
  void* target = outputs_.Place(index_, tensor_.shape, tensor_.bytes);
  stream_.Download(tensor_.memory, tensor_.bytes, target);
}

TrustShape::TrustShape(Feeds& feeds, const CompiledNode& node, std::vector<Tensor*> inputs,
                       std::shared_ptr<const ShapeFunction> shape_function,
                       const FeedOutputs& outputs, std::vector<size_t> indices)
    : InferShape(feeds, node, std::move(inputs), std::move(shape_function)),
      callers_(outputs),
      indices_(std::move(indices)) {}

template <typename OutputShape>
const std::vector<int64_t>& TrustShape::Combination(const OutputShape& output_shape) {
  sizes_.clear();
  const auto add = [&](const gs_shape& shape) {
    sizes_.push_back(static_cast<int64_t>(shape.rank));
    sizes_.insert(sizes_.end(), begin(shape), end(shape));
  };
  for (const Tensor* input : changing_inputs()) add(input->shape);
  for (size_t i = 0; i < indices_.size(); ++i) add(output_shape(i));
  return sizes_;
}

void TrustShape::Run() {
  if (IsCurrent()) return;
  const auto given = [&](size_t i) { return callers_.trusted_shape(indices_[i]); };
  if (confirmed_.contains(Combination(given))) {
    for (size_t i = 0; i < indices_.size(); ++i) {
      Tensor& tensor = output(i);
      tensor.shape = given(i);
      tensor.bytes = ByteSize(tensor);
      ++tensor.shape_version;
    }
    MarkCurrent();
    return;
  }
  InferShape::Run();
  if (confirmed_.size() == kMaxConfirmedShapes) confirmed_.clear();
  confirmed_.insert(Combination([&](size_t i) { return output(i).shape; }));
}

}  // namespace gs::lowering
