// The pools, in either layout. A global one is a window as large as the image.
#include <cmath>
#include <limits>

#include "kernels/elements.hpp"
#include "kernels/float_kernel.hpp"
#include "kernels/kernels.hpp"
#include "kernels/movement/transposition.hpp"
#include "kernels/windows/folding.hpp"
#include "products/narrow/routines.hpp"
#include "products/narrow/stored.hpp"

namespace gs::cpu {
namespace {

// Plain data, for one size of input.
class Pooling {
 public:
  Pooling(const ops::Pool& op, const gs_shape& x, gs_type type)
      : kind_(op.kind), counts_padding_(op.counts_padding), type_(type) {
    const gs_shape extent = op.layout.Extent(x);
    // On one axis, which makes each image a single run of taps.
    const auto pixels = static_cast<int64_t>(ElementCount(extent));
    window_ = op.is_global ? Window{1, {WindowAxis{.pixels = pixels, .places = 1, .taps = pixels}}}
                           : op.window.Over(extent, op.window.kernel());
    is_global_ = op.is_global && pixels > 0;
    channels_ = op.layout.channels_last() ? CountFromEnd(x, 1) : 1;
    images_ = ElementCount(x, 0, op.layout.channels_last() ? 1 : 2);
  }

  const Window& window() const { return window_; }

  size_t ScratchCount(const Device& device) const {
    return turns_planes() ? device.thread_count * turned_count() : 0;
  }

  void Run(Device& device, const void* x, void* y, float* scratch) const {
    if (turns_planes())
      return RunOnTurnedPlanes(device, static_cast<const float*>(x), static_cast<float*>(y),
                               scratch);
    if (channels_ > 1) return RunOnChannels(device, x, y);
    if (is_global_)
      return RunOnWholePlanes(device, static_cast<const float*>(x), static_cast<float*>(y));
    RunOnPlanes(device, x, y);
  }

  // For the forms that have no vector loop. Calls body(cursor, place).
  template <typename Body>
  void ForEachPlace(Device& device, const Body& body) const {
    device.ParallelRanges(images_ * window_.place_count(), GrainOfSteps(window_.tap_count()),
                          [&](size_t begin, size_t end) {
                            WindowCursor cursor(window_, begin);
                            for (size_t at = begin; at < end; ++at, cursor.Advance())
                              body(cursor, at);
                          });
  }

 private:
  using Kind = ops::Pool::Kind;

  static constexpr size_t kLeastTurnedPlanes = 16;
  static constexpr size_t kMostTurnedPixels = 4096;

  float CountAt(const WindowCursor& cursor) const {
    return kind_ == Kind::kAverage ? static_cast<float>(cursor.CountTaps(counts_padding_)) : 1;
  }

  void FoldChannels(InstructionSet set, const void* x, void* y, size_t channels,
                    Interval places) const {
    FoldingLoop* fold = FoldingLoopFor(set, kind_, type_);
    ForEachPlaceRun(window_, places, [&](const PlaceRun& run, const WindowCursor& cursor) {
      fold({.x = x,
            .y = static_cast<std::byte*>(y) + run.places.begin * channels * ElementBytes(type_),
            .lines = run.places.size(),
            .x_stride = run.pixel_step * channels,
            .y_stride = channels,
            .length = channels,
            .step = 1,
            .pixel_size = channels,
            .taps = run.taps,
            .count = CountAt(cursor)});
    });
  }

  void RunOnChannels(Device& device, const void* x, void* y) const {
    device.ParallelRanges(images_ * window_.place_count(),
                          GrainOfSteps(window_.tap_count() * channels_ / 4),
                          [&](size_t begin, size_t end) {
                            FoldChannels(device.instruction_set(), x, y, channels_, {begin, end});
                          });
  }

  // Short rows would mostly be borders and ragged ends, so their planes become the channels of an
  // image.
  bool turns_planes() const {
    return channels_ == 1 && !is_global_ && type_ == GS_FLOAT32 && images_ >= kLeastTurnedPlanes &&
           window_.axes().back().places < 64 && window_.pixel_count() <= kMostTurnedPixels;
  }

  // Small ones go in larger groups, which share the work of placing the window.
  size_t turned_planes() const {
    return kLeastTurnedPlanes * (window_.pixel_count() <= kMostTurnedPixels / 4 ? 4 : 1);
  }

  size_t turned_count() const {
    return (window_.pixel_count() + window_.place_count()) * turned_planes();
  }

  void RunOnTurnedPlanes(Device& device, const float* x, float* y, float* scratch) const {
    general::TurningLoop* turn = general::TurningLoopFor(device.instruction_set(), sizeof(float));
    const size_t pixels = window_.pixel_count();
    const size_t places = window_.place_count();
    const size_t group = turned_planes();
    device.ParallelForIf(images_ * pixels >= 2 * general::kGrain, DivideUp(images_, group),
                         [&](size_t item, size_t thread) {
                           const size_t first = item * group;
                           const size_t planes = std::min(group, images_ - first);
                           float* image = scratch + thread * turned_count();
                           float* pooled = image + pixels * group;
                           turn({x + first * pixels, pixels, image, planes, pixels, planes});
                           FoldChannels(device.instruction_set(), image, pooled, planes,
                                        {0, places});
                           turn({pooled, planes, y + first * places, places, planes, places});
                         });
  }

  // Planes go in groups, which share the work of placing the window.
  void RunOnPlanes(Device& device, const void* x, void* y) const {
    FoldingLoop* fold = FoldingLoopFor(device.instruction_set(), kind_, type_);
    const size_t pixels = window_.pixel_count();
    const size_t places = window_.place_count();
    const size_t bytes = ElementBytes(type_);
    const size_t group = std::max<size_t>(8192 / (pixels + 1), 8);
    const size_t grain = GrainOfSteps(window_.tap_count() * std::min(group, images_) / 4);
    device.ParallelRanges(DivideUp(images_, group) * places, grain, [&](size_t begin, size_t end) {
      while (begin < end) {
        const size_t plane = begin / places * group;
        const Interval part{begin % places, std::min(places, begin % places + end - begin)};
        ForEachPlaceRun(window_, part, [&](const PlaceRun& run, const WindowCursor& cursor) {
          fold({.x = static_cast<const std::byte*>(x) + plane * pixels * bytes,
                .y = static_cast<std::byte*>(y) + (plane * places + run.places.begin) * bytes,
                .lines = std::min(group, images_ - plane),
                .x_stride = pixels,
                .y_stride = places,
                .length = run.places.size(),
                .step = run.pixel_step,
                .pixel_size = 1,
                .taps = run.taps,
                .count = CountAt(cursor)});
        });
        begin += part.size();
      }
    });
  }

  void RunOnWholePlanes(Device& device, const float* x, float* y) const {
    using general::Accumulation;
    const Accumulation sum =
        kind_ == Kind::kNorm ? Accumulation::kSumOfSquares : Accumulation::kSum;
    general::TileLoop* accumulate = VectorAccumulateLoop(
        device.instruction_set(), kind_ == Kind::kMax ? Accumulation::kMax : sum);
    const size_t pixels = window_.pixel_count();
    device.ParallelRanges(images_, GrainOfSteps(pixels), [&](size_t begin, size_t end) {
      const std::span totals(y + begin, y + end);
      std::ranges::fill(totals, kind_ == Kind::kMax ? -std::numeric_limits<float>::infinity() : 0);
      accumulate({const_cast<float*>(x),
                  begin * pixels,
                  totals.size(),
                  pixels,
                  {{{.data = totals.data(), .row_stride = 1}}}});
      if (kind_ == Kind::kMax) return;
      for (float& total : totals) {
        total = kind_ == Kind::kNorm ? std::sqrt(total) : total / static_cast<float>(pixels);
      }
    });
  }

  Kind kind_;
  bool counts_padding_;
  bool is_global_;
  gs_type type_;
  Window window_;
  size_t channels_;  // That lie side by side. With channels first, each is an image of its own.
  size_t images_;
};

class PoolKernel {
 public:
  explicit PoolKernel(Node node) : op_(node) {
    const gs_type type = node.input(0).type;
    RequireSupport(type == GS_FLOAT32 || type == GS_INT8 || type == GS_UINT8,
                   "the cpu kernel takes float32, int8 and uint8, and not ", TypeName(type));
  }

  Pooling Prepare(const Launch& launch, size_t& workspace_bytes) const {
    const Pooling pooling(op_, launch.input(0).shape, launch.input(0).type);
    workspace_bytes = pooling.ScratchCount(Device::From(launch.device())) * sizeof(float);
    return pooling;
  }

  void Run(const Launch& launch, const Pooling& pooling) const {
    if (launch.HasOutput(ops::Pool::kIndices)) {
      general::WithType(general::TypeList<float, int8_t, uint8_t>{}, launch.input(0).type,
                        [&]<typename T>(T) { FindLargest<T>(launch, pooling); });
    } else if (op_.p != 2) {
      TakeNorms(launch, pooling);
    } else {
      pooling.Run(Device::From(launch.device()), Data<void>(launch.input(0)),
                  Data<void>(launch.output(0)),
                  static_cast<float*>(gs_memory_address(launch.workspace())));
    }
  }

 private:
  template <typename T>
  void FindLargest(const Launch& launch, const Pooling& pooling) const {
    using Limits = std::numeric_limits<T>;
    const T* x = Data<T>(launch.input(0));
    T* y = Data<T>(launch.output(0));
    auto* indices = Data<int64_t>(launch.output(ops::Pool::kIndices));
    pooling.ForEachPlace(Device::From(launch.device()), [&](const WindowCursor& cursor, size_t at) {
      T largest = Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
      int64_t found = -1;
      cursor.ForEachTap([&](size_t /*tap*/, size_t pixel) {
        if (found >= 0 && (x[pixel] <= largest || std::isnan(largest))) return;
        largest = x[pixel];
        found = static_cast<int64_t>(pixel);
      });
      y[at] = largest;
      indices[at] = op_.column_major && found >= 0 ? ColumnMajor(pooling.window(), found) : found;
    });
  }

  // Only the spatial axes change their order.
  static int64_t ColumnMajor(const Window& window, int64_t pixel) {
    int64_t within = 0;
    for (size_t i = window.rank; i-- > 0;) {
      within = within * window.axis[i].pixels + pixel % window.axis[i].pixels;
      pixel /= window.axis[i].pixels;
    }
    return pixel * static_cast<int64_t>(window.pixel_count()) + within;
  }

  void TakeNorms(const Launch& launch, const Pooling& pooling) const {
    const float* x = Data<float>(launch.input(0));
    float* y = Data<float>(launch.output(0));
    const auto power = static_cast<double>(op_.p);
    pooling.ForEachPlace(Device::From(launch.device()), [&](const WindowCursor& cursor, size_t at) {
      double sum = 0;
      cursor.ForEachTap(
          [&](size_t /*tap*/, size_t pixel) { sum += std::pow(std::abs(x[pixel]), power); });
      y[at] = static_cast<float>(std::pow(sum, 1 / power));
    });
  }

  ops::Pool op_;
};

// It takes the means of the codes less their zero point, as floats.
class QuantisedPoolKernel : public FloatKernel {
 public:
  QuantisedPoolKernel(Node node, gs_device* device) : FloatKernel(device), op_(node) {}

  Pooling Prepare(const Launch& launch, size_t& workspace_bytes) const {
    const gs_shape& x = launch.input(kX).shape;
    const Pooling pooling(op_, x, GS_FLOAT32);
    workspace_bytes = (ElementCount(x) + ElementCount(launch.output(0).shape) +
                       pooling.ScratchCount(Device::From(launch.device()))) *
                      sizeof(float);
    return pooling;
  }

  void Run(const Launch& launch, const Pooling& pooling) const {
    const gs_tensor& x = launch.input(kX);
    const gs_tensor& y = launch.output(0);
    const size_t count = ElementCount(x.shape);
    float* widened = Workspace(launch);
    const float zero = ReadScalar(launch, kXZero, 0);
    general::VectorCastLoop(instruction_set(), x.type, GS_FLOAT32)(
        {widened, 0, 1, count, {{{.data = Data<void>(x), .column_stride = 1}}}});
    VectorLoop(instruction_set(), general::Operation::kSub)(
        {widened,
         0,
         1,
         count,
         {{{.data = widened, .column_stride = 1}, {.data = const_cast<float*>(&zero)}}}});
    pooling.Run(Device::From(launch.device()), widened, widened + count,
                widened + count + ElementCount(y.shape));
    const float scale = ReadScalar(launch, kYScale, 1) / ReadScalar(launch, kXScale, 1);
    IntegerRoutinesFor(instruction_set())
        .round_to_bytes({widened + count, ElementCount(y.shape)},
                        RoundingTo(y.type, scale, ReadScalar(launch, kYZero, 0)), Data<uint8_t>(y));
  }

 private:
  using enum ops::QuantisedPool::Input;

  ops::QuantisedPool op_;
};

}  // namespace

void AddPoolKernels(OperatorSet& set) {
  for (const char* op :
       {"MaxPool", "AveragePool", "LpPool", "GlobalMaxPool", "GlobalAveragePool", "GlobalLpPool"}) {
    set.AddKernel<PoolKernel>("cpu", "", op);
  }
  set.AddKernel<PoolKernel>("cpu", "gearshift", "ChannelsLastMaxPool");
  set.AddKernel<PoolKernel>("cpu", "gearshift", "ChannelsLastAveragePool");
  set.AddKernel<PoolKernel>("cpu", "com.microsoft", "NhwcMaxPool");
  set.AddKernel<QuantisedPoolKernel>("cpu", "com.microsoft", "QLinearAveragePool");
  set.AddKernel<QuantisedPoolKernel>("cpu", "com.microsoft", "QLinearGlobalAveragePool");
}

}  // namespace gs::cpu
