#include "kernels/quantisation/dynamic.hpp"

#include <cmath>
#include <mutex>

namespace gs::cpu {

Rounding QuantiseDynamically(Device& device, std::span<const float> values, uint8_t* to) {
  const IntegerRoutines& routines = IntegerRoutinesFor(device.instruction_set());
  ValueRange range{};
  std::mutex mutex;
  device.ParallelRanges(values.size(), kConversionsPerThread, [&](size_t begin, size_t end) {
    const ValueRange part = routines.find_range(values.subspan(begin, end - begin));
    const std::scoped_lock lock(mutex);
    range = {std::min(range.lowest, part.lowest), std::max(range.highest, part.highest)};
  });
  const float scale = range.highest == range.lowest ? 1 : (range.highest - range.lowest) / 255;
  const float zero = std::nearbyint(std::fmax(std::fmin(0 - range.lowest / scale, 255.0f), 0.0f));
  const Rounding rounding{scale, zero, 0, 255};
  device.ParallelRanges(values.size(), kConversionsPerThread, [&](size_t begin, size_t end) {
    routines.round_to_bytes(values.subspan(begin, end - begin), rounding, to + begin);
  });
  return rounding;
}

}  // namespace gs::cpu
