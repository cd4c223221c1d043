#include "kernels/windows/filters.hpp"

#include <cstring>

namespace gs::cpu {
namespace {

// From [inputs, outputs, taps].
void PackTransposedPanel(const Filters& filters, const float* weights, Interval columns,
                         size_t width, float* panel) {
  std::fill_n(panel, filters.inputs * width, 0.0F);
  for (size_t column = columns.begin; column < columns.end; ++column, ++panel) {
    const float* from =
        weights + column % filters.outputs * filters.taps + column / filters.outputs;
    for (size_t input = 0; input < filters.inputs; ++input) {
      std::memcpy(panel + input * width, static_cast<const void*>(from + input * filters.columns()),
                  sizeof(float));
    }
  }
}

}  // namespace

void Filters::Pack(Device& device, const float* weights, float* packed) const {
  if (packed_count() == 0) return;
  const GemmRoutines& gemm = GemmRoutinesFor(set);
  if (is_depthwise())
    return gemm.copy({weights, 1, taps}, taps, groups, packed, depthwise_stride());
  const size_t panels = DivideUp(columns(), gemm.panel_columns);
  device.ParallelFor(groups * panels, [&](size_t item, size_t /*thread*/) {
    const size_t group = item / panels;
    const size_t first = item % panels * gemm.panel_columns;
    const size_t count = std::min(gemm.panel_columns, columns() - first);
    const size_t width = RoundUp(count, gemm.lanes);
    const float* from = weights + group * depth() * columns();
    float* panel = packed + group * packed_group_count() + first * depth();
    if (is_transposed)
      return PackTransposedPanel(*this, from, {first, first + count}, width, panel);
    for (size_t tap = 0; tap < taps; ++tap) {
      gemm.copy({from + first * depth() + tap, taps, depth()}, inputs, count,
                panel + tap * inputs * width, width);
    }
  });
}

}  // namespace gs::cpu
