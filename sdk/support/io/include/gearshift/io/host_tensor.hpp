// A tensor that owns its elements.
#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

#include "gearshift/cpp/tensor.hpp"

namespace gs {

struct HostTensor {
  gs_type type = 0;
  gs_shape shape{};
  std::vector<std::byte> bytes;

  gs_tensor view() const { return MakeTensor(type, shape, bytes.data()); }
};

inline std::vector<gs_tensor> Views(const std::vector<HostTensor>& tensors) {
  std::vector<gs_tensor> views(tensors.size());
  std::ranges::transform(tensors, views.begin(), &HostTensor::view);
  return views;
}

inline std::vector<gs_shape> Shapes(const std::vector<HostTensor>& tensors) {
  std::vector<gs_shape> shapes(tensors.size());
  std::ranges::transform(tensors, shapes.begin(), &HostTensor::shape);
  return shapes;
}

}  // namespace gs
