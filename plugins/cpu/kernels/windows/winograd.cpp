#include "kernels/windows/winograd.hpp"

#include <atomic>
#include <cstring>
#include <vector>

#include "kernels/windows/routines.hpp"
#include "kernels/windows/taps.hpp"

namespace gs::cpu {
namespace {

constexpr size_t kLeastChannels = 32;  // With fewer, the transforms cost what the products save.
// Larger filters meet the smallest images, and would mostly add to the model's memory.
constexpr size_t kMostPackedBytes = 8 << 20;
constexpr size_t kLeastTiles = 16;
constexpr size_t kLeastStripTiles = 48;  // Each strip reads all the filters.

std::array<double, 4> SpreadTaps(double first, double middle, double last) {
  return {first, (first + middle + last) / 2, (first - middle + last) / 2, last};
}

size_t PlaneCount(const Filters& filters) {
  return PanelLayout(filters.set, filters.inputs, filters.outputs).element_count();
}

}  // namespace

size_t Winograd::PackedCount(const Filters& filters, const gs_shape& weights) {
  const size_t count = kPlanes * PlaneCount(filters);
  const bool suits = SubShape(weights, 2, weights.rank) == MakeShape({3, 3}) &&
                     !filters.is_transposed && filters.groups == 1 &&
                     count * sizeof(float) <= kMostPackedBytes &&
                     std::min(filters.inputs, filters.outputs) >= kLeastChannels;
  return suits ? count : 0;
}

void Winograd::Pack(Device& device, const Filters& filters, const float* weights, float* packed) {
  const size_t pairs = filters.outputs * filters.inputs;
  std::vector<float> spread(pairs * kPlanes);
  for (size_t pair = 0; pair < pairs; ++pair) {
    float taps[3][3];
    std::memcpy(taps, static_cast<const void*>(weights + pair * filters.taps), sizeof taps);
    std::array<double, 4> wide[3];
    for (size_t i = 0; i < 3; ++i) wide[i] = SpreadTaps(taps[i][0], taps[i][1], taps[i][2]);
    for (size_t plane = 0; plane < kPlanes; ++plane) {
      const size_t j = plane % 4;
      spread[plane * pairs + pair] =
          static_cast<float>(SpreadTaps(wide[0][j], wide[1][j], wide[2][j])[plane / 4]);
    }
  }
  for (size_t plane = 0; plane < kPlanes; ++plane) {
    PanelLayout(filters.set, filters.inputs, filters.outputs)
        .Pack(device, {&spread[plane * pairs], 1, filters.inputs},
              packed + plane * PlaneCount(filters));
  }
}

Winograd::Winograd(const Device& device, const Filters& filters, const Window& window, size_t batch)
    : filters_(filters),
      rows_(window.axis[0]),
      columns_(window.axis[1]),
      tile_rows_(DivideUp(rows_.places, 2)),
      tile_columns_(DivideUp(columns_.places, 2)),
      tiles_(batch * tile_rows_ * tile_columns_),
      threads_(device.thread_count),
      strips_(std::max<size_t>(tiles_ / kLeastStripTiles, 1)),
      shares_strips_(threads_ > 1 && strips_ >= threads_),
      patch_stride_(OddLines(filters.inputs)),
      sum_stride_(OddLines(filters.outputs)) {
  if (shares_strips_) strips_ = strips_ / threads_ * threads_;
  patch_plane_ = OddLines(DivideUp(tiles_, strips_) * patch_stride_);
  sum_plane_ = OddLines(DivideUp(tiles_, strips_) * sum_stride_);
}

bool Winograd::pays() const {
  return tiles_ >= kLeastTiles && std::min(rows_.places, columns_.places) > 1;
}

bool Winograd::Run(Device& device, const ConvolutionOperands& operands) const {
  std::atomic<bool> is_finite = true;
  device.ParallelForIf(shares_strips_, strips_, [&](size_t strip, size_t thread) {
    float* scratch = operands.scratch + thread * strip_count();
    if (!RunStrip(device, operands, PartOf(tiles_, 1, strip, strips_), scratch)) is_finite = false;
  });
  return is_finite;
}

bool Winograd::RunStrip(Device& device, const ConvolutionOperands& operands, Interval tiles,
                        float* scratch) const {
  float* const patches = scratch;
  float* const sums = patches + kPlanes * patch_plane_;
  float* const zeros = sums + kPlanes * sum_plane_;
  std::fill_n(zeros, filters_.inputs, 0.0F);
  const auto for_each_tile = [&](size_t channels, const auto& body) {
    const size_t grain = shares_strips_ ? tiles.size() : GrainOfSteps(kPlanes * channels);
    device.ParallelRanges(tiles.size(), grain, [&](size_t begin, size_t end) {
      for (size_t i = begin; i < end; ++i) body(i);
    });
  };

  for_each_tile(filters_.inputs, [&](size_t i) {
    TransformPatch(operands.x, tiles.begin + i, zeros, patches + i * patch_stride_);
  });
  const GemmPlan plan(device, {tiles.size(), filters_.inputs, filters_.outputs}, 1);
  device.ParallelForIf(!shares_strips_, kPlanes, [&](size_t plane, size_t /*thread*/) {
    plan.Run(device, {patches + plane * patch_plane_, patch_stride_,
                      operands.packed + plane * PlaneCount(filters_), sums + plane * sum_plane_,
                      sum_stride_});
  });
  std::atomic<bool> is_finite = true;
  for_each_tile(filters_.outputs, [&](size_t i) {
    if (!FinishTile(operands, tiles.begin + i, sums + i * sum_stride_)) is_finite = false;
  });
  return is_finite;
}

Winograd::TileCorner Winograd::CornerOf(size_t tile) const {
  return {static_cast<int64_t>(tile / tile_columns_ / tile_rows_),
          static_cast<int64_t>(tile / tile_columns_ % tile_rows_ * 2),
          static_cast<int64_t>(tile % tile_columns_ * 2)};
}

void Winograd::TransformPatch(const float* x, size_t tile, const float* zeros, float* to) const {
  const TileCorner corner = CornerOf(tile);
  std::array<const float*, kPlanes> pixels;
  for (int64_t i = 0; i < std::ssize(pixels); ++i) {
    const int64_t row = rows_.Start(corner.row) + i / 4;
    const int64_t column = columns_.Start(corner.column) + i % 4;
    const bool is_inside =
        row >= 0 && row < rows_.pixels && column >= 0 && column < columns_.pixels;
    const int64_t pixel = (corner.image * rows_.pixels + row) * columns_.pixels + column;
    pixels[i] = is_inside ? x + pixel * filters_.inputs : zeros;
  }
  VisionRoutinesFor(filters_.set).spread_patch(pixels.data(), filters_.inputs, to, patch_plane_);
}

bool Winograd::FinishTile(const ConvolutionOperands& operands, size_t tile,
                          const float* sums) const {
  const TileCorner corner = CornerOf(tile);
  std::array<size_t, 4> pixels;
  for (int64_t i = 0; i < std::ssize(pixels); ++i) {
    const int64_t row = corner.row + i / 2;
    const int64_t column = corner.column + i % 2;
    const bool is_inside = row < rows_.places && column < columns_.places;
    pixels[i] =
        is_inside ? (corner.image * rows_.places + row) * columns_.places + column : kNoPixel;
  }
  const size_t channels = filters_.outputs;
  const bool is_finite = VisionRoutinesFor(filters_.set)
                             .join_sums(operands, {sums, sum_plane_}, pixels.data(), channels);
  for (const size_t pixel : pixels) {
    if (pixel != kNoPixel)
      operands.activation.ApplyCurve({operands.y + pixel * channels, channels});
  }
  return is_finite;
}

}  // namespace gs::cpu
