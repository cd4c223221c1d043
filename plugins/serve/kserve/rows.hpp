// Requests that run as one, joined along the first axis of every input.
#pragma once

#include <span>
#include <vector>

#include "gearshift/io/host_tensor.hpp"
#include "gearshift/model.h"

namespace gs::serve {

using Tensors = std::vector<HostTensor>;

// Throws unless the first size of every input and output is open.
void RequireRows(const gs_signature& signature);

// 0 unless all have the same first size.
size_t RowsOf(const Tensors& tensors);

// They differ in nothing but their first sizes.
bool HaveLikeRows(const Tensors& one, const Tensors& other);

void AppendRows(Tensors& joined, const Tensors& more);

std::vector<gs_tensor> ViewRows(const Tensors& tensors, size_t first, size_t count);

}  // namespace gs::serve
