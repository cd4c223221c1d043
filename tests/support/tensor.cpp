// Owning tensors and the output collector.
#include "support/tensor.hpp"

#include <random>

namespace gs::testing {

Tensor::Tensor(const gs_tensor& copied) : type_(copied.type), shape_(copied.shape) {
  const auto* first = Data<const std::byte>(copied);
  bytes_.assign(first, first + ByteSize(copied));
}

Tensor Tensor::Random(const Sizes& sizes, uint32_t seed, float bound) {
  Tensor tensor(GS_FLOAT32, sizes);
  std::mt19937 random(seed);
  std::uniform_real_distribution<float> uniform(-bound, bound);
  for (float& element : tensor.elements<float>()) element = uniform(random);
  return tensor;
}

void* Tensor::Reset(gs_type type, const gs_shape& shape) {
  bytes_.resize(ByteSize(type, shape));
  type_ = type;
  shape_ = shape;
  return bytes_.data();
}

void Tensor::RequireType(gs_type wanted) const {
  Require(type_ == wanted, "the tensor holds ", TypeName(type_), ", not ", TypeName(wanted));
}

std::vector<gs_tensor> Views(const std::vector<Tensor>& tensors) {
  std::vector<gs_tensor> views;
  views.reserve(tensors.size());
  for (const Tensor& tensor : tensors) views.push_back(tensor.view());
  return views;
}

gs_output_allocator Outputs::allocator() {
  return {&tensors_, [](void* context, size_t output, gs_type type, const gs_shape* shape, size_t) {
            auto& tensors = *static_cast<std::vector<Tensor>*>(context);
            void* memory = nullptr;
            gs_status_free(Guard([&] {
              if (output >= tensors.size()) tensors.resize(output + 1);
              memory = tensors[output].Reset(type, *shape);
            }));
            return memory;
          }};
}

}  // namespace gs::testing
