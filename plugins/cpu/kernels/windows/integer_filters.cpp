#include "kernels/windows/integer_filters.hpp"

namespace gs::cpu {

void IntegerFilters::Pack(Device& device, const gs_tensor& weights, void* packed) const {
  const auto* bytes = Data<const uint8_t>(weights);
  const uint8_t flip = weights.type == GS_UINT8 ? kSignFlip : 0;
  std::fill_n(static_cast<int32_t*>(packed), packed_count(), 0);
  if (is_depthwise()) {
    const size_t stride = sizes_.depthwise_stride();
    for (size_t channel = 0; channel < count(); ++channel) {
      for (size_t tap = 0; tap < sizes_.taps; ++tap) {
        static_cast<float*>(packed)[tap * stride + channel] = static_cast<int8_t>(*bytes++ ^ flip);
      }
    }
    return;
  }
  const size_t grain = RoundUp(GrainOfSteps(sizes_.depth()), routines_->panel_columns);
  device.ParallelRanges(count(), grain, [&](size_t begin, size_t end) {
    for (size_t filter = begin; filter < end; ++filter) {
      PackFilter(bytes + filter * sizes_.depth(), flip, filter, static_cast<int32_t*>(packed));
    }
  });
}

void IntegerFilters::PackFilter(const uint8_t* from, uint8_t flip, size_t filter,
                                int32_t* packed) const {
  const size_t column = filter % sizes_.outputs;
  const size_t first = column - column % routines_->panel_columns;
  const size_t width =
      RoundUp(std::min(routines_->panel_columns, sizes_.outputs - first), routines_->lanes);
  auto* to = reinterpret_cast<int8_t*>(packed + PanelOffset(filter / sizes_.outputs, first) +
                                       (column - first));
  const size_t inputs = sizes_.inputs;
  const size_t taps = sizes_.taps;
  int64_t sum = 0;
  for (size_t tap = 0, step = 0; tap < taps; ++tap) {
    for (size_t input = 0; input < inputs; ++input, ++step) {
      const auto weight = static_cast<int8_t>(from[input * taps + tap] ^ flip);
      to[step / 4 * 4 * width + step % 4] = weight;
      sum += weight;
    }
  }
  packed[sums_offset() + filter] = static_cast<int32_t>(sum);
}

}  // namespace gs::cpu
