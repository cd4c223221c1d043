// Memory for a run's outputs.
#pragma once

#include <span>

#include "gearshift/io/host_tensor.hpp"
#include "gearshift/model.h"

namespace gs::model {

// A run replaces the tensors, one for each output, in the same memory where that is large enough.
inline gs_output_allocator OutputsInto(std::span<HostTensor> tensors) {
  const auto allocate = [](void* context, size_t output, gs_type type, const gs_shape* shape,
                           size_t bytes) noexcept -> void* {
    HostTensor& tensor = static_cast<HostTensor*>(context)[output];
    tensor.type = type;
    tensor.shape = *shape;
    const OwnedStatus failure(Guard([&] { tensor.bytes.resize(bytes); }));
    return failure ? nullptr : tensor.bytes.data();
  };
  return {tensors.data(), allocate};
}

}  // namespace gs::model
