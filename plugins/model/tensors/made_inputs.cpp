// Inputs for timing a model when there is no real request at hand.
#include "tensors/made_inputs.hpp"

#include <random>

namespace gs::model {
namespace {

constexpr size_t kMaxMadeInputBytes = size_t{1} << 31;

template <typename T, typename Draw>
void Fill(HostTensor& tensor, const Draw& draw) {
  for (T& element : Elements<T>(tensor.view())) element = static_cast<T>(draw());
}

void FillTensor(HostTensor& tensor, std::mt19937_64& random) {
  const auto uniform = [&] { return std::uniform_real_distribution(-1.0, 1.0)(random); };
  // A random sign on a bit pattern between those of 0 and of 1.
  const auto below = [&](uint16_t one) { return random() % one | (random() & 0x8000); };
  switch (tensor.type) {
    case GS_FLOAT32: return Fill<float>(tensor, uniform);
    case GS_FLOAT64: return Fill<double>(tensor, uniform);
    case GS_FLOAT16: return Fill<uint16_t>(tensor, [&] { return below(0x3c00); });
    case GS_BFLOAT16: return Fill<uint16_t>(tensor, [&] { return below(0x3f80); });
    default:
      for (size_t low = 0; low < tensor.bytes.size(); low += ElementBytes(tensor.type)) {
        tensor.bytes[low] = std::byte{1};
      }
  }
}

}  // namespace

std::vector<HostTensor> MakeInputs(Ports inputs, std::span<const gs_shape> shapes, uint64_t seed) {
  std::mt19937_64 random(seed);
  std::vector<HostTensor> tensors;
  for (size_t i = 0; i < inputs.size(); ++i) {
    Require(!PortHas(*inputs[i], kPortHoldsItems), "input '", inputs[i]->name, "' is ",
            PortType(*inputs[i]), ", which cannot be made up; give --data");
    HostTensor tensor{inputs[i]->type, shapes[i]};
    const size_t bytes = ByteSize(tensor.type, tensor.shape);
    Require(bytes <= kMaxMadeInputBytes, "input '", inputs[i]->name, "' would take ", bytes,
            " bytes; the limit is ", kMaxMadeInputBytes);
    tensor.bytes.resize(bytes);
    FillTensor(tensor, random);
    tensors.push_back(std::move(tensor));
  }
  return tensors;
}

}  // namespace gs::model
