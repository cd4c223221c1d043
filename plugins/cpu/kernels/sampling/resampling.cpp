#include "kernels/sampling/resampling.hpp"

#include "kernels/elements.hpp"
#include "kernels/movement/transposition.hpp"

namespace gs::cpu {
namespace {

constexpr size_t kTurnedLines = 16;
constexpr size_t kTurnedAtOnce = 128;  // Places, and pixels.

}  // namespace

ResampledAxis::ResampledAxis(size_t lines, size_t pixels, size_t places, size_t inner, size_t taps,
                             void* table)
    : lines_(lines),
      pixels_(pixels),
      places_(places),
      inner_(inner),
      taps_(taps),
      table_(static_cast<WeightedPixel*>(table), places * taps) {
  RequireSupport(pixels <= UINT32_MAX, "an axis of ", pixels, " is too long to resize");
  std::ranges::fill(table_, WeightedPixel{});
}

void ResampledAxis::Add(size_t place, size_t pixel, float weight) {
  for (WeightedPixel& tap : table_.subspan(place * taps_, taps_)) {
    if (tap.weight != 0 && tap.pixel != pixel) continue;
    tap = {static_cast<uint32_t>(pixel), tap.weight + weight};
    return;
  }
}

template <typename Body>
void ResampledAxis::ForEachPart(Device& device, const Body& body) const {
  device.ParallelRanges(lines_ * places_, DivideUp(general::kGrain, inner_),
                        [&](size_t begin, size_t end) {
                          while (begin < end) {
                            const size_t first = begin % places_;
                            const Interval places{first, std::min(places_, first + end - begin)};
                            body(begin / places_, places);
                            begin += places.size();
                          }
                        });
}

void ResampledAxis::Pick(Device& device, gs_type type, const void* x, void* y) const {
  if (inner_ == 1 && ElementBytes(type) == sizeof(float) && places_ >= pixels_) {
    const auto spread = RowRoutinesFor(device.instruction_set()).spread_columns;
    return device.ParallelRanges(
        lines_, DivideUp(general::kGrain, places_), [&](size_t begin, size_t end) {
          spread(static_cast<const float*>(x) + begin * pixels_, end - begin, pixels_, table_,
                 static_cast<float*>(y) + begin * places_);
        });
  }
  const WeightedPixel* taps = table_.data();
  general::WithElementBits(type, [&]<typename Bits>(Bits) {
    ForEachPart(device, [&, taps, inner = inner_](size_t line, Interval places) {
      const Bits* from = static_cast<const Bits*>(x) + line * pixels_ * inner;
      Bits* to = static_cast<Bits*>(y) + line * places_ * inner;
      if (inner == 1) {
        for (size_t at = places.begin; at < places.end; ++at) to[at] = from[taps[at].pixel];
        return;
      }
      for (size_t at = places.begin; at < places.end; ++at) {
        std::memcpy(to + at * inner, from + taps[at].pixel * inner, inner * sizeof(Bits));
      }
    });
  });
}

void ResampledAxis::Blend(Device& device, const float* x, float* y) const {
  const InstructionSet set = device.instruction_set();
  if (inner_ == 1 && taps_ <= kTurnedAtOnce) {
    const size_t grain = RoundUp(DivideUp(general::kGrain, places_), kTurnedLines);
    return device.ParallelRanges(lines_, grain, [&](size_t begin, size_t end) {
      for (size_t line = begin; line < end; line += kTurnedLines) {
        BlendTurned(set, x + line * pixels_, y + line * places_,
                    std::min(kTurnedLines, end - line));
      }
    });
  }
  const auto blend = RowRoutinesFor(set).blend_rows;
  ForEachPart(device, [&](size_t line, Interval places) {
    blend(x + line * pixels_ * inner_, table_.subspan(places.begin * taps_, places.size() * taps_),
          0, taps_, inner_, y + (line * places_ + places.begin) * inner_);
  });
}

void ResampledAxis::BlendTurned(InstructionSet set, const float* x, float* y, size_t lines) const {
  general::TurningLoop* turn = general::TurningLoopFor(set, sizeof(float));
  std::array<float, kTurnedAtOnce * kTurnedLines> pixels;
  std::array<float, kTurnedAtOnce * kTurnedLines> blended;
  for (Interval places{0, 0}; places.begin < places_; places.begin = places.end) {
    // As many places as find their pixels in one buffer.
    Interval span{SIZE_MAX, 0};
    for (; places.end < places_ && places.size() < kTurnedAtOnce; ++places.end) {
      const size_t first = table_[places.end * taps_].pixel;
      const Interval wider{std::min(span.begin, first),
                           std::max(span.end, std::min(first + taps_, pixels_))};
      if (wider.size() > kTurnedAtOnce) break;
      span = wider;
    }
    turn({x + span.begin, pixels_, pixels.data(), lines, span.size(), lines});
    RowRoutinesFor(set).blend_rows(pixels.data(),
                                   table_.subspan(places.begin * taps_, places.size() * taps_),
                                   span.begin, taps_, lines, blended.data());
    turn({blended.data(), lines, y + places.begin, places_, lines, places.size()});
  }
}

}  // namespace gs::cpu
