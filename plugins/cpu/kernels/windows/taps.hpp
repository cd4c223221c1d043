// Walks over the taps of a window that fall on the image. Taps, pixels and places are numbered in
// row-major order.
#pragma once

#include <memory_resource>
#include <vector>

#include "gearshift/ops/windows/window.hpp"
#include "interval.hpp"

namespace gs::cpu {

// The taps of a window at `place` that lie on pixels from `low` up to `high`.
inline Interval TapsWithin(const WindowAxis& axis, int64_t place, int64_t low, int64_t high) {
  const int64_t start = axis.Start(place);
  const auto taps_before = [&](int64_t pixel) {
    if (pixel <= start) return int64_t{0};
    return pixel >= start + axis.reach() ? axis.taps : (pixel - start - 1) / axis.dilation + 1;
  };
  return {static_cast<size_t>(taps_before(low)), static_cast<size_t>(taps_before(high))};
}

// A window that moves from one place to the next, and from an image's last to the next one's first.
class WindowCursor {
 public:
  // Places and pixels count on through a batch of images. The window must have a place.
  WindowCursor(const Window& window, size_t place) : window_(window) {
    for (size_t i = window.rank; i-- > 0;) {
      const auto places = static_cast<size_t>(window.axis[i].places);
      place_[i] = static_cast<int64_t>(place % places);
      place /= places;
    }
    image_ = place;
  }

  // A longer step may not leave the last axis.
  void Advance(size_t places = 1) {
    place_[window_.rank - 1] += static_cast<int64_t>(places) - 1;
    for (size_t i = window_.rank; i-- > 0;) {
      if (++place_[i] < window_.axis[i].places) return;
      place_[i] = 0;
    }
    ++image_;
  }

  // How many places from this one on have the same taps on the image.
  size_t CountAlike() const {
    const WindowAxis& axis = window_.axis[window_.rank - 1];
    const int64_t place = place_[window_.rank - 1];
    const int64_t room = axis.pixels - axis.Start(place) - axis.reach();
    if (axis.Start(place) < 0 || room < 0) return 1;
    return static_cast<size_t>(std::min(room / axis.stride + 1, axis.places - place));
  }

  // How many taps lie on the image, or on the image and its padding.
  size_t CountTaps(bool with_padding) const {
    size_t count = 1;
    for (size_t i = 0; i < window_.rank; ++i) {
      const WindowAxis& axis = window_.axis[i];
      count *= TapsWithin(axis, place_[i], with_padding ? -axis.pad_before : 0,
                          axis.pixels + (with_padding ? axis.pad_after : 0))
                   .size();
    }
    return count;
  }

  // Calls visit(first tap, its pixel, count) for runs of taps on neighbouring pixels, in order.
  template <typename Visit>
  void ForEachRun(const Visit& visit) const {
    Descend(0, 0, image_, visit);
  }

  // Calls visit(tap, pixel).
  template <typename Visit>
  void ForEachTap(const Visit& visit) const {
    ForEachRun([&](size_t tap, size_t pixel, size_t count) {
      for (size_t i = 0; i < count; ++i) visit(tap + i, pixel + i);
    });
  }

 private:
  template <typename Visit>
  void Descend(size_t i, size_t tap, size_t pixel, const Visit& visit) const {
    const WindowAxis& axis = window_.axis[i];
    const Interval taps = TapsWithin(axis, place_[i], 0, axis.pixels);
    if (taps.size() == 0) return;
    const auto dilation = static_cast<size_t>(axis.dilation);
    tap = tap * static_cast<size_t>(axis.taps) + taps.begin;
    pixel = pixel * static_cast<size_t>(axis.pixels) + static_cast<size_t>(axis.Start(place_[i])) +
            taps.begin * dilation;
    const bool is_last = i + 1 == window_.rank;
    if (is_last && dilation == 1) return visit(tap, pixel, taps.size());
    for (size_t step = 0; step < taps.size(); ++step, pixel += dilation) {
      if (is_last) {
        visit(tap + step, pixel, size_t{1});
      } else {
        Descend(i + 1, tap + step, pixel, visit);
      }
    }
  }

  const Window& window_;
  std::array<int64_t, GS_MAX_RANK> place_{};
  size_t image_;
};

struct TapRun {
  size_t tap;
  size_t pixel;
  size_t count;
};

// Neighbouring places whose taps lie alike, so that a loop over them needs no checks.
struct PlaceRun {
  Interval places;
  size_t pixel_step;             // From one place to the next.
  std::span<const TapRun> taps;  // Of the first place.
};

// Calls visit(run, the cursor at its first place). A run of taps is no longer than `joined`.
template <typename Visit>
void ForEachPlaceRun(const Window& window, Interval places, const Visit& visit,
                     size_t joined = SIZE_MAX) {
  if (places.size() == 0) return;
  std::array<std::byte, 4096> room;  // Only a huge window goes on to the heap.
  std::pmr::monotonic_buffer_resource memory(room.data(), room.size());
  std::pmr::vector<TapRun> taps(&memory);
  const auto step = static_cast<size_t>(window.axes().back().stride);
  WindowCursor cursor(window, places.begin);
  while (places.size() > 0) {
    taps.clear();
    cursor.ForEachRun([&](size_t tap, size_t pixel, size_t count) {
      for (size_t done = 0; done < count; done += taps.back().count) {
        taps.push_back({tap + done, pixel + done, std::min(joined, count - done)});
      }
    });
    const size_t count = std::min(cursor.CountAlike(), places.size());
    visit(PlaceRun{{places.begin, places.begin + count}, step, taps}, cursor);
    cursor.Advance(count);
    places.begin += count;
  }
}

// The grain for ParallelRanges, of items that each take about this many simple steps.
inline size_t GrainOfSteps(size_t steps) {
  constexpr size_t kStepsWorthAThread = size_t{1} << 14;
  return DivideUp(kStepsWorthAThread, std::max<size_t>(steps, 1));
}

}  // namespace gs::cpu
