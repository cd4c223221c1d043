// Kernels that take each line of elements along one axis by itself: they rank it, or scan it.
#include <bit>
#include <cstring>
#include <functional>

#include "gearshift/ops/norms/softmax.hpp"
#include "gearshift/ops/reductions/lines.hpp"
#include "gearshift/ops/reductions/reduce.hpp"
#include "kernels/kernels.hpp"
#include "kernels/loop_nest.hpp"
#include "kernels/map_elements.hpp"
#include "kernels/rows.hpp"
#include "kernels/scalar.hpp"

namespace gs::cpu::general {
namespace {

// A dense tensor as lines that run through the axes from first up to last.
struct Lines {
  Lines(const gs_shape& shape, size_t first, size_t last)
      : length(ElementCount(shape, first, last)),
        stride(ElementCount(shape, last)),
        count(ElementCount(shape, 0, first) * stride) {}

  static Lines Along(const gs_shape& shape, int64_t axis) {
    const size_t resolved = ResolveAxis(axis, shape.rank);
    return {shape, resolved, resolved + 1};
  }

  size_t Start(size_t line) const { return line / stride * length * stride + line % stride; }

  // Calls body(line) for each, on the pool if there is enough to do.
  template <typename Body>
  void ForEach(const Launch& launch, const Body& body) const {
    Device::From(launch.device())
        .ParallelRanges(count, kGrain / (length + 1) + 1, [&](size_t begin, size_t end) {
          for (size_t line = begin; line < end; ++line) body(line);
        });
  }

  // Calls body(first line, count) for lines that lie side by side.
  template <typename Body>
  void ForEachBundle(const Launch& launch, const Body& body) const {
    const size_t grain = RoundUp(kGrain / (length + 1) + 1, std::min(stride, kCacheLineBytes));
    Device::From(launch.device()).ParallelRanges(count, grain, [&](size_t begin, size_t end) {
      while (begin < end) {
        const size_t lines = std::min(stride - begin % stride, end - begin);
        body(begin, lines);
        begin += lines;
      }
    });
  }

  size_t length;
  size_t stride;
  size_t count;
};

// The place of a line's largest or smallest element. A NaN wins, as in NumPy.
template <typename Better, typename T>
size_t PlaceOfBest(const gs_tensor& tensor, const Lines& lines, size_t index, bool prefers_last) {
  const T* line = Data<T>(tensor) + lines.Start(index);
  size_t place = prefers_last ? lines.length - 1 : 0;
  T best = line[place * lines.stride];
  for (size_t step = 1; step < lines.length && !IsNan(best); ++step) {
    const size_t i = prefers_last ? lines.length - 1 - step : step;
    const T x = line[i * lines.stride];
    if (Better{}(x, best) || IsNan(x)) [[unlikely]] {
      best = x;
      place = i;
    }
  }
  return place;
}

template <typename Better>
void FindPlacesOfBest(const Launch& launch, const Lines& lines, bool prefers_last,
                      int64_t* places) {
  const gs_tensor& x = launch.input(0);
  if (x.type == GS_FLOAT32 && lines.length <= INT32_MAX) {
    const auto search =
        RowRoutinesFor(Device::From(launch.device()).instruction_set()).find_extremes;
    return lines.ForEachBundle(launch, [&](size_t line, size_t count) {
      search({Data<float>(x) + lines.Start(line), lines.length, lines.stride, count, Better{}(1, 0),
              prefers_last, places + line});
    });
  }
  const auto find =
      WithType(Numbers{}, x.type, []<typename T>(T) { return &PlaceOfBest<Better, T>; });
  lines.ForEach(launch, [&](size_t line) {
    places[line] = static_cast<int64_t>(find(x, lines, line, prefers_last));
  });
}

template <typename Better>
struct ArgExtremeKernel {
  explicit ArgExtremeKernel(Node node) : op(node) { RequireKernelType(Numbers{}, node); }

  void Run(const Launch& launch) const {
    FindPlacesOfBest<Better>(launch, Lines::Along(launch.input(0).shape, op.axis), op.prefers_last,
                             Data<int64_t>(launch.output(0)));
  }

  ops::ArgExtreme op;
};

struct HardmaxKernel {
  explicit HardmaxKernel(Node node) : op(node) { RequireKernelType(Reals{}, node); }

  Lines Prepare(const Launch& launch, size_t& workspace_bytes) const {
    const gs_shape& shape = launch.input(0).shape;
    const size_t first = ResolveAxis(op.axis, shape.rank);
    const Lines lines(shape, first, op.flattens ? shape.rank : first + 1);
    workspace_bytes = lines.count * sizeof(int64_t);
    return lines;
  }

  static void Run(const Launch& launch, const Lines& lines) {
    auto* places = static_cast<int64_t*>(gs_memory_address(launch.workspace()));
    FindPlacesOfBest<std::greater<>>(launch, lines, false, places);
    WithType(Reals{}, launch.input(0).type, [&]<typename T>(T zero) {
      const std::span<T> y = Elements<T>(launch.output(0));
      std::fill(y.begin(), y.end(), zero);
      for (size_t line = 0; line < lines.count; ++line) {
        y[lines.Start(line) + static_cast<size_t>(places[line]) * lines.stride] = 1;
      }
    });
  }

  ops::Softmax op;
};

// An unsigned number in the same order as the elements, so that one sort serves all types. NaN is
// the largest.
template <typename T>
uint64_t OrderKey(T x) {
  constexpr uint64_t kSign = uint64_t{1} << 63;
  if constexpr (std::is_floating_point_v<T>) {
    const auto bits = std::bit_cast<uint64_t>(static_cast<double>(x) + 0.0);  // -0 becomes 0.
    if (std::isnan(x)) return UINT64_MAX;
    return bits ^ ((0 - (bits >> 63)) | kSign);
  } else {
    return static_cast<uint64_t>(+x) ^ (std::is_signed_v<T> ? kSign : 0);
  }
}

// The results are always sorted, and of equal elements the earlier one comes first.
class TopKKernel {
 public:
  struct Plan {
    Lines from;
    Lines to;
    size_t parts;  // Each takes a range of lines, and has room for one line's candidates.
  };

  explicit TopKKernel(Node node)
      : axis_(ops::TopK(node).axis), flip_(ops::TopK(node).largest ? UINT64_MAX : 0) {
    RequireKernelType(Numbers{}, node);
  }

  Plan Prepare(const Launch& launch, size_t& workspace_bytes) const {
    const Lines from = Lines::Along(launch.input(0).shape, axis_);
    const size_t parts = std::min({Device::From(launch.device()).thread_count, from.count,
                                   from.count * from.length / (kGrain / 4) + 1});
    workspace_bytes = parts * from.length * sizeof(Candidate);
    return {from, Lines::Along(launch.output(0).shape, axis_), parts};
  }

  void Run(const Launch& launch, const Plan& plan) const {
    const gs_tensor& x = launch.input(0);
    const auto list = WithType(Numbers{}, x.type, []<typename T>(T) { return &List<T>; });
    auto* workspace = static_cast<Candidate*>(gs_memory_address(launch.workspace()));
    Device::From(launch.device()).ParallelFor(plan.parts, [&](size_t part, size_t /*thread*/) {
      Candidate* candidates = workspace + part * plan.from.length;
      const Interval lines = PartOf(plan.from.count, 1, part, plan.parts);
      for (size_t line = lines.begin; line < lines.end; ++line) {
        const size_t count = list(x, plan, line, flip_, candidates);
        std::nth_element(candidates, candidates + plan.to.length, candidates + count);
        std::sort(candidates, candidates + plan.to.length);
        Write(launch, plan, line, candidates);
      }
    });
  }

 private:
  using Candidate = std::pair<uint64_t, size_t>;  // A key, and a place in the line.

  // Lists those that may be among the best. Whenever there are twice as many as are wanted, the
  // worse half goes, and sets the bar for the rest of the line.
  template <typename T>
  static size_t List(const gs_tensor& x, const Plan& plan, size_t line, uint64_t flip,
                     Candidate* candidates) {
    const T* elements = Data<T>(x) + plan.from.Start(line);
    const size_t stride = plan.from.stride;
    const size_t wanted = plan.to.length;
    size_t count = 0;
    bool has_bar = false;
    T bar{};
    for (size_t i = 0, length = plan.from.length; i < length; ++i) {
      const T element = elements[i * stride];
      if (has_bar && (flip != 0 ? element <= bar : element >= bar)) continue;
      candidates[count++] = {OrderKey(element) ^ flip, i};
      if (count < 2 * wanted + 1) continue;
      std::nth_element(candidates, candidates + wanted - 1, candidates + count);
      count = wanted;
      bar = elements[candidates[wanted - 1].second * stride];
      has_bar = true;
    }
    return count;
  }

  static void Write(const Launch& launch, const Plan& plan, size_t line, const Candidate* best) {
    const size_t bytes = ElementBytes(launch.input(0).type);
    const std::byte* from = Data<std::byte>(launch.input(0)) + plan.from.Start(line) * bytes;
    auto* values = Data<std::byte>(launch.output(0));
    auto* places = launch.HasOutput(ops::TopK::kPlaces)
                       ? Data<int64_t>(launch.output(ops::TopK::kPlaces))
                       : nullptr;
    for (size_t i = 0, to = plan.to.Start(line); i < plan.to.length; ++i, to += plan.to.stride) {
      std::memcpy(values + to * bytes, from + best[i].second * plan.from.stride * bytes, bytes);
      if (places != nullptr) places[to] = static_cast<int64_t>(best[i].second);
    }
  }

  int64_t axis_;
  uint64_t flip_;  // Turns the keys' order round.
};

// CumSum and CumProd.
template <typename Combine, int kIdentity>
struct ScanKernel {
  using Types = Reals::And<int32_t, int64_t, uint32_t, uint64_t>;

  explicit ScanKernel(Node node) : op(node) { RequireKernelType(Types{}, node); }

  void Run(const Launch& launch) const {
    const gs_tensor& x = launch.input(0);
    const gs_tensor& y = launch.output(0);
    const Lines lines =
        Lines::Along(x.shape, IntList::OfInput(launch, ops::Cumulative::kAxis).values()[0]);
    const auto scan = WithType(Types{}, x.type, []<typename T>(T) { return &ScanKernel::Scan<T>; });
    lines.ForEachBundle(
        launch, [&](size_t line, size_t count) { (this->*scan)(x, y, lines, line, count); });
  }

  // Each row of totals is made from the one before.
  template <typename T>
  void ScanRows(const T* from, T* to, const Lines& lines, size_t count) const {
    const auto combine = [](T total, T x) {
      return static_cast<T>(Combine{}(Wrapping(total), Wrapping(x)));
    };
    const auto stride = static_cast<ptrdiff_t>(lines.stride);
    const ptrdiff_t step = op.reverse ? -stride : stride;
    ptrdiff_t at = op.reverse ? static_cast<ptrdiff_t>(lines.length - 1) * stride : 0;
    for (size_t i = 0; i < count; ++i) to[at + i] = op.exclusive ? T{kIdentity} : from[at + i];
    for (size_t row = 1; row < lines.length; ++row, at += step) {
      const T* terms = from + (op.exclusive ? at : at + step);
      MapElements<decltype(combine), T, T>(
          {to + at + step,
           0,
           1,
           count,
           {{{.data = to + at, .column_stride = 1},
             {.data = const_cast<T*>(terms), .column_stride = 1}}}});
    }
  }

  template <typename T>
  void Scan(const gs_tensor& x, const gs_tensor& y, const Lines& lines, size_t line,
            size_t count) const {
    const T* from = Data<T>(x) + lines.Start(line);
    T* to = Data<T>(y) + lines.Start(line);
    if (count > 1) return ScanRows(from, to, lines, count);
    auto total = Wrapping(T{kIdentity});
    for (size_t step = 0; step < lines.length; ++step) {
      const size_t i = (op.reverse ? lines.length - 1 - step : step) * lines.stride;
      const auto next = Combine{}(total, Wrapping(from[i]));
      to[i] = static_cast<T>(op.exclusive ? total : next);
      total = next;
    }
  }

  ops::Cumulative op;
};

}  // namespace

void AddLineKernels(OperatorSet& set) {
  set.AddKernel<ArgExtremeKernel<std::greater<>>>("cpu", "", "ArgMax");
  set.AddKernel<ArgExtremeKernel<std::less<>>>("cpu", "", "ArgMin");
  set.AddKernel<HardmaxKernel>("cpu", "", "Hardmax");
  set.AddKernel<TopKKernel>("cpu", "", "TopK");
  set.AddKernel<ScanKernel<std::plus<>, 0>>("cpu", "", "CumSum");
  set.AddKernel<ScanKernel<std::multiplies<>, 1>>("cpu", "", "CumProd");
}

}  // namespace gs::cpu::general
