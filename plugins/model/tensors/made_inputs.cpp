// Inputs for timing a model when there is no real request at hand.
#include "tensors/made_inputs.hpp"

#include <charconv>
#include <map>
#include <random>
#include <set>

namespace gs::model {
namespace {

constexpr size_t kMaxMadeInputBytes = size_t{1} << 31;

std::string_view TrimSpaces(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  return text.substr(0, text.find_last_not_of(' ') + 1);
}

std::map<std::string_view, int64_t> ParseSymbolSizes(std::string_view text) {
  std::map<std::string_view, int64_t> sizes;
  while (!TrimSpaces(text).empty()) {
    const std::string_view item = text.substr(0, text.find(','));
    text.remove_prefix(std::min(item.size() + 1, text.size()));
    const size_t equals = item.rfind('=');
    Require(equals != std::string_view::npos, "'", item, "' should be NAME=SIZE");
    const std::string_view name = TrimSpaces(item.substr(0, equals));
    const std::string_view digits = TrimSpaces(item.substr(equals + 1));
    int64_t size = -1;
    const char* end = std::from_chars(digits.data(), digits.data() + digits.size(), size).ptr;
    Require(size >= 0 && end == digits.data() + digits.size(), "'", digits, "' is not a size");
    Require(sizes.emplace(name, size).second, "'", name, "' is given twice");
  }
  return sizes;
}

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

std::vector<gs_shape> ShapesFromSymbols(Ports inputs, std::string_view sizes) {
  const std::map<std::string_view, int64_t> given = ParseSymbolSizes(sizes);
  std::set<std::string_view> used;
  std::vector<gs_shape> shapes;
  for (const gs_port* port : inputs) {
    gs_shape& shape = shapes.emplace_back(port->shape);
    for (size_t axis = 0; axis < shape.rank; ++axis) {
      if (shape.sizes[axis] >= 0) continue;
      const std::string_view symbol = port->symbols[axis];
      Require(!symbol.empty(), "axis ", axis, " of input '", port->name,
              "' is open and has no name; give --data or a gear");
      Require(given.contains(symbol), "input '", port->name, "' is ", DeclaredShape(*port),
              ", and '", symbol, "' has no size");
      shape.sizes[axis] = given.at(symbol);
      used.insert(symbol);
    }
  }
  for (const auto& [name, size] : given) {
    Require(used.contains(name), "no input has an open size called '", name, "'");
  }
  return shapes;
}

std::vector<HostTensor> MakeInputs(Ports inputs, std::span<const gs_shape> shapes, uint64_t seed) {
  std::mt19937_64 random(seed);
  std::vector<HostTensor> tensors;
  for (size_t i = 0; i < inputs.size(); ++i) {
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
