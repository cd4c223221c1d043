// A tensor's elements as KServe names and writes them.
#pragma once

#include <cstdint>
#include <string>

#include "gearshift/cpp/tensor.hpp"

namespace gs::serve {

struct Float16 {
  uint16_t bits;
};
struct Bfloat16 {
  uint16_t bits;
};

// The protocol has no floats of 8 bits or less, nor integers under 8: they go as their bytes.
const char* DatatypeOf(gs_type type);

// Calls visit with a value of the type's element.
template <typename Visit>
void VisitElement(gs_type type, const Visit& visit) {
  switch (type) {
    case GS_BOOL: return visit(bool{});
    case GS_INT8: return visit(int8_t{});
    case GS_INT16: return visit(int16_t{});
    case GS_INT32: return visit(int32_t{});
    case GS_INT64: return visit(int64_t{});
    case GS_UINT16: return visit(uint16_t{});
    case GS_UINT32: return visit(uint32_t{});
    case GS_UINT64: return visit(uint64_t{});
    case GS_FLOAT16: return visit(Float16{});
    case GS_BFLOAT16: return visit(Bfloat16{});
    case GS_FLOAT32: return visit(float{});
    case GS_FLOAT64: return visit(double{});
    default: return visit(uint8_t{});
  }
}

// A flat JSON list. JSON has no NaN and no infinity, so those are the texts "NaN", "Infinity" and
// "-Infinity", which NumPy and JavaScript read as numbers.
void AppendElements(std::string& json, const gs_tensor& tensor);

}  // namespace gs::serve
