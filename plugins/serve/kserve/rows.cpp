#include "kserve/rows.hpp"

namespace gs::serve {

void RequireRows(const gs_signature& signature) {
  for (const auto ports : {std::span(signature.inputs, signature.input_count),
                           std::span(signature.outputs, signature.output_count)}) {
    for (const gs_port* port : ports) {
      Require(port->shape.rank > 0 && port->shape.sizes[0] < 0,
              "max_batch needs an open first size in every input and output, but '", port->name,
              "' is ", port->shape);
    }
  }
}

size_t RowsOf(const Tensors& tensors) {
  const auto rows = [](const HostTensor& each) -> size_t {
    return each.shape.rank > 0 ? each.shape.sizes[0] : 0;
  };
  const auto agrees = [&](const HostTensor& each) { return rows(each) == rows(tensors[0]); };
  return !tensors.empty() && std::ranges::all_of(tensors, agrees) ? rows(tensors[0]) : 0;
}

bool HaveLikeRows(const Tensors& one, const Tensors& other) {
  return std::ranges::equal(one, other, [](const HostTensor& a, const HostTensor& b) {
    gs_shape shape = b.shape;
    shape.sizes[0] = a.shape.sizes[0];
    return shape == a.shape;
  });
}

void AppendRows(Tensors& joined, const Tensors& more) {
  if (joined.empty()) {
    joined = more;
    return;
  }
  for (size_t index = 0; index < joined.size(); ++index) {
    HostTensor& tensor = joined[index];
    tensor.shape.sizes[0] += more[index].shape.sizes[0];
    tensor.bytes.insert(tensor.bytes.end(), more[index].bytes.begin(), more[index].bytes.end());
  }
}

std::vector<gs_tensor> ViewRows(const Tensors& tensors, size_t first, size_t count) {
  std::vector<gs_tensor> views;
  for (const HostTensor& tensor : tensors) {
    gs_shape shape = tensor.shape;
    shape.sizes[0] = static_cast<int64_t>(count);
    const size_t row_bytes = ElementCount(shape, 1) * ElementBytes(tensor.type);
    views.push_back(MakeTensor(tensor.type, shape, tensor.bytes.data() + first * row_bytes));
  }
  return views;
}

}  // namespace gs::serve
