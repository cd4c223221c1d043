// The quantised forms that safetensors files have, as formats that kernels read.
#pragma once

#include <functional>

#include "weights/weight.hpp"

namespace gs::checkpoint {

// Kernels know no format of single bytes, so these come as a function that reads them.
using ByteReader = std::function<void(size_t offset, std::span<std::byte> out)>;

// `nibbles` has 16 bytes for each 32 weights, the even one of two in the low half of a byte.
Weight FromMxfp4(Shape shape, std::string identity, ByteReader nibbles, ByteReader exponents);

// Floats of type e4m3, each times the scale of its tile of the matrix. Only float32 holds that
// product exactly.
Weight FromFp8(Shape shape, std::string identity, ByteReader codes, Weight scales,
               const Shape& tile);

}  // namespace gs::checkpoint
