#include "kernels/windows/patches.hpp"

#include <cstring>

#include "kernels/windows/routines.hpp"

namespace gs::cpu {
namespace {

// Each strip reads all the filters, which a shorter one could not pay for.
constexpr size_t kLeastStripRows = 112;

}  // namespace

Patches::Patches(const Device& device, const Filters& filters, const Window& window, size_t batch,
                 Form form)
    : filters_(filters), window_(window), form_(form), rows_(batch * window.place_count()) {
  const size_t patch_bytes = filters.depth() * form.element_bytes;
  if (!is_pointwise() || form.flip != 0 || patch_bytes % form.unit_bytes != 0) {
    stride_bytes_ = OddLines(DivideUp(patch_bytes, sizeof(float))) * sizeof(float);
  }
  const size_t row_bytes = patch_bytes + filters.outputs * sizeof(float);
  const size_t rows_in_cache = device.caches().level2_bytes / 4 / row_bytes;
  strips_ = std::max<size_t>(rows_ / std::max(rows_in_cache, kLeastStripRows), 1);
  if (rows_ >= device.thread_count * kLeastStripRows / 2) strip_threads_ = device.thread_count;
  strips_ = RoundUp(strips_, strip_threads_);
}

bool Patches::is_pointwise() const {
  return std::ranges::all_of(window_.axes(), [](const WindowAxis& axis) {
    return axis.taps == 1 && axis.stride == 1 && axis.places == axis.pixels;
  });
}

Patches::Rows Patches::Of(const void* x, size_t group, Interval rows, uint8_t padding,
                          void* scratch, size_t thread) const {
  const size_t tap_bytes = filters_.inputs * form_.element_bytes;
  const PatchSource source{static_cast<const uint8_t*>(x) + group * tap_bytes,
                           filters_.groups * tap_bytes, tap_bytes, form_.flip};
  if (stride_bytes_ == 0) return {source.x + rows.begin * source.pixel_bytes, source.pixel_bytes};

  uint8_t* patches = static_cast<uint8_t*>(scratch) + thread * longest_strip() * stride_bytes_;
  const auto gather = VisionRoutinesFor(filters_.set).gather_patches;
  ForEachPlaceRun(
      window_, rows,
      [&](const PlaceRun& run, const WindowCursor& /*cursor*/) {
        uint8_t* to = patches + (run.places.begin - rows.begin) * stride_bytes_;
        size_t taps_on_image = 0;
        for (const TapRun& taps : run.taps) taps_on_image += taps.count;
        if (taps_on_image < filters_.taps)
          std::memset(to, padding, run.places.size() * stride_bytes_);
        gather(source, run, to, stride_bytes_);
      },
      filters_.joined_taps());
  return {patches, stride_bytes_};
}

}  // namespace gs::cpu
