#include "kernels/windows/transposed.hpp"

#include "kernels/elements.hpp"
#include "kernels/windows/routines.hpp"

namespace gs::cpu {
namespace {

constexpr size_t kLeastProductRows = 96;  // Each product reads all the filters.
// Places that reach two bands are multiplied for both, so a band has this many times as many.
constexpr size_t kPlacesForEachShared = 16;

}  // namespace

TransposedConvolution::TransposedConvolution(const Device& device, const Filters& filters,
                                             const Window& window, size_t batch)
    : filters_(filters),
      window_(window),
      batch_(batch),
      product_stride_(filters.is_depthwise() ? 0 : OddLines(filters.columns())) {
  const size_t cache_count = device.caches().level2_bytes / 4 / sizeof(float);
  rows_at_once_ = std::max(cache_count / (product_stride_ + filters.inputs + 1), kLeastProductRows);
  rows_at_once_ = std::clamp<size_t>(window.place_count(), 1, rows_at_once_);

  const WindowAxis& first = window.axis[0];
  const auto shared = static_cast<size_t>((first.reach() - 1) / first.stride);
  const size_t most_bands = std::min(
      static_cast<size_t>(first.places) / std::max<size_t>(shared * kPlacesForEachShared, 1),
      window.place_count() / kLeastProductRows);
  const size_t image_count = window.pixel_count() * filters.groups * filters.outputs;
  const size_t threads = device.thread_count;
  bands_ = std::max<size_t>(std::min(std::max(image_count / cache_count, threads), most_bands), 1);
  if (bands_ >= threads) bands_ -= bands_ % threads;
  if (batch * bands_ >= threads) band_threads_ = threads;
}

void TransposedConvolution::Run(Device& device, const ConvolutionOperands& operands) const {
  device.ParallelForIf(band_threads_ > 1, batch_ * bands_, [&](size_t item, size_t thread) {
    RunBand(device, operands, BandAt(operands, item / bands_, item % bands_),
            operands.scratch + thread * rows_at_once_ * product_stride_);
  });
}

TransposedConvolution::Band TransposedConvolution::BandAt(const ConvolutionOperands& operands,
                                                          size_t image, size_t index) const {
  const WindowAxis& whole = window_.axis[0];
  const Interval pixels =
      PartOf(static_cast<size_t>(whole.pixels), static_cast<size_t>(whole.stride), index, bands_);
  const auto places_starting_before = [&](int64_t pixel) {
    const int64_t padded = std::max<int64_t>(pixel + whole.pad_before, 0);
    return std::min((padded + whole.stride - 1) / whole.stride, whole.places);
  };
  const auto first_pixel = static_cast<int64_t>(pixels.begin);
  const int64_t first_place = places_starting_before(first_pixel - whole.reach() + 1);

  Window window = window_;
  WindowAxis& axis = window.axis[0];
  axis.pixels = axis.places = 1;
  const size_t skipped_places = image * window_.place_count() + first_place * window.place_count();
  const size_t skipped_pixels = image * window_.pixel_count() + pixels.begin * window.pixel_count();
  axis.pixels = static_cast<int64_t>(pixels.size());
  axis.places = places_starting_before(first_pixel + axis.pixels) - first_place;
  axis.pad_before = first_pixel - whole.Start(first_place);
  return {window, operands.x + skipped_places * filters_.groups * filters_.inputs,
          operands.y + skipped_pixels * filters_.groups * filters_.outputs};
}

void TransposedConvolution::RunBand(Device& device, const ConvolutionOperands& operands,
                                    const Band& band, float* products) const {
  const size_t channels = filters_.groups * filters_.outputs;
  const std::span y(band.y, band.window.pixel_count() * channels);
  if (y.empty()) return;
  if (operands.bias == nullptr) {
    std::ranges::fill(y, 0.0F);
  } else {
    std::copy_n(operands.bias, channels, y.begin());
    general::RepeatBytes(std::as_writable_bytes(y), channels * sizeof(float));
  }
  const size_t places = band.window.place_count();
  const size_t parts = DivideUp(places, rows_at_once_);
  for (size_t part = 0; part < parts; ++part) {
    AddPlaces(device, operands.packed, band, PartOf(places, 1, part, parts), products);
  }
  operands.activation.Apply(y);
}

void TransposedConvolution::AddPlaces(Device& device, const float* packed, const Band& band,
                                      Interval places, float* products) const {
  const auto scatter = [&](const Scattering& all) {
    const auto scatter_products = VisionRoutinesFor(filters_.set).scatter_products;
    ForEachPlaceRun(band.window, places, [&](const PlaceRun& run, const WindowCursor& /*at*/) {
      Scattering part = all;
      part.rows = all.rows.From(run.places.begin - places.begin, 0);
      scatter_products(part, run);
    });
  };
  const size_t groups = filters_.groups;
  const MatrixView x = MatrixView{band.x, groups * filters_.inputs}.From(places.begin, 0);
  if (filters_.is_depthwise()) {
    return scatter({x, {packed, filters_.depthwise_stride()}, groups, band.y, groups});
  }
  const GemmPlan plan(device, {places.size(), filters_.depth(), filters_.columns()},
                      band_threads_ > 1 ? 1 : device.thread_count);
  for (size_t group = 0; group < groups; ++group) {
    plan.Run(device, {x.At(0, group * filters_.inputs), x.row_stride,
                      packed + group * filters_.packed_group_count(), products, product_stride_});
    scatter({.rows = {products, product_stride_},
             .channels = filters_.outputs,
             .y = band.y + group * filters_.outputs,
             .y_stride = groups * filters_.outputs});
  }
}

}  // namespace gs::cpu
