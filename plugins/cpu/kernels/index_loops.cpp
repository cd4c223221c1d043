// The loops of masks and indices that the baseline's vectors cannot hold, since those neither
// compare 64 bits nor multiply 32. They are the plain loops, compiled for each instruction set.
#include <functional>

#include "kernels/loops.hpp"
#include "kernels/map_elements.hpp"
#include "kernels/scalar.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/index_loops.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "simd/dispatch.hpp"

HWY_BEFORE_NAMESPACE();
namespace gs::cpu::HWY_NAMESPACE {
namespace {

using general::Operation;
using general::TileLoop;

// What is inlined here takes on this set's instructions.
template <typename Function, typename... Inputs>
[[gnu::flatten]] void Recompiled(const general::Tile& tile) {
  general::MapElements<Function, Inputs...>(tile);
}

template <typename T>
TileLoop* ComparisonLoop(Operation operation) {
  switch (operation) {
    case Operation::kEqual: return Recompiled<std::equal_to<>, T, T>;
    case Operation::kGreater: return Recompiled<std::greater<>, T, T>;
    case Operation::kGreaterOrEqual: return Recompiled<std::greater_equal<>, T, T>;
    case Operation::kLess: return Recompiled<std::less<>, T, T>;
    case Operation::kLessOrEqual: return Recompiled<std::less_equal<>, T, T>;
    default: return nullptr;
  }
}

TileLoop* ChooseIndexLoop(Operation operation, gs_type type) {
  if constexpr (HWY_TARGET == HWY_SCALAR) {
    return nullptr;
  } else {
    if (type == GS_FLOAT64) return ComparisonLoop<double>(operation);
    if (type == GS_INT32 && operation == Operation::kMul) {
      return Recompiled<std::multiplies<>, uint32_t, uint32_t>;
    }
    if (type == GS_INT32 && operation == Operation::kDiv) {
      return Recompiled<general::Quotient, int32_t, int32_t>;
    }
    if (type != GS_INT64) return nullptr;
    if (operation == Operation::kAbs) return Recompiled<general::AbsoluteValue, int64_t>;
    if (operation == Operation::kSign) return Recompiled<general::SignOf, int64_t>;
    return ComparisonLoop<int64_t>(operation);
  }
}

}  // namespace
}  // namespace gs::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gs::cpu::general {

TileLoop* IndexLoop(InstructionSet set, Operation operation, gs_type type) {
  return GS_DISPATCH(set, ChooseIndexLoop)(operation, type);
}

}  // namespace gs::cpu::general
#endif
