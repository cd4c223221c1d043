// Kernels that choose which elements to keep, by their values or by their places.
#include "gearshift/ops/movement/selection.hpp"
#include "gearshift/ops/movement/masking.hpp"
#include "kernels/elements.hpp"
#include "kernels/kernels.hpp"

namespace gs::cpu::general {
namespace {

using ops::SliceChoice;

struct NonZeroKernel {
  void Run(const Launch& launch) const {
    const gs_shape& shape = launch.input(0).shape;
    const ops::ElementKeys elements(launch.input(0));
    const size_t rank = std::max<size_t>(shape.rank, 1);
    const size_t found = ElementCount(launch.output(0).shape, 1);
    auto* column = Data<int64_t>(launch.output(0));
    std::array<int64_t, GS_MAX_RANK> place{};
    for (size_t i = 0; i < elements.size(); ++i) {
      if (!elements.IsZero(i)) {
        for (size_t axis = 0; axis < rank; ++axis) column[axis * found] = place[axis];
        ++column;
      }
      for (size_t axis = rank - 1; ++place[axis] == shape.sizes[axis] && axis > 0; --axis) {
        place[axis] = 0;
      }
    }
  }
};

// Output 0 is these slices of input 0.
void CopySlices(const Launch& launch, const SliceChoice& choice, std::span<const size_t> slices) {
  const gs_tensor& input = launch.input(0);
  const SliceChoice::Layout layout = choice.LayoutOf(input.shape);
  const size_t bytes = layout.inner * ElementBytes(input.type);
  if (bytes == 0) return;
  ForEachRow(Device::From(launch.device()), layout.outer * slices.size(), bytes, [&](size_t row) {
    const size_t source = row / slices.size() * layout.count + slices[row % slices.size()];
    std::memcpy(Data<std::byte>(launch.output(0)) + row * bytes,
                Data<std::byte>(input) + source * bytes, bytes);
  });
}

struct CompressKernel {
  explicit CompressKernel(Node node) : choice(ops::Compress(node).choice) {}

  size_t Prepare(const Launch& launch, size_t& workspace_bytes) const {
    const size_t chosen = choice.LayoutOf(launch.output(0).shape).count;
    workspace_bytes = chosen * sizeof(size_t);
    return chosen;
  }

  void Run(const Launch& launch, size_t chosen) const {
    const auto* condition = Data<const uint8_t>(launch.input(ops::Compress::kCondition));
    auto* slices = static_cast<size_t*>(gs_memory_address(launch.workspace()));
    for (size_t i = 0, found = 0; found < chosen; ++i) {
      slices[found] = i;
      found += condition[i] != 0 ? 1 : 0;
    }
    CopySlices(launch, choice, {slices, chosen});
  }

  SliceChoice choice;
};

struct UniqueKernel {
  using enum ops::Unique::Output;

  explicit UniqueKernel(Node node) : op(node) {}

  void Run(const Launch& launch) const {
    const SliceChoice::Runs runs = op.choice.RunsOfEqual(launch.input(0));
    const auto first_of = [&](size_t run) { return runs.order[runs.starts[run]]; };
    std::vector<size_t> listed(runs.starts.size() - 1);
    std::iota(listed.begin(), listed.end(), 0);
    if (!op.sorted) std::ranges::sort(listed, {}, first_of);

    const auto write = [&](size_t output, size_t place, size_t value) {
      if (!launch.HasOutput(output)) return;
      Data<int64_t>(launch.output(output))[place] = static_cast<int64_t>(value);
    };
    std::vector<size_t> firsts(listed.size());
    for (size_t place = 0; place < listed.size(); ++place) {
      const size_t run = listed[place];
      firsts[place] = first_of(run);
      write(kFirstPlaces, place, firsts[place]);
      for (size_t i = runs.starts[run]; i < runs.starts[run + 1]; ++i) {
        write(kInverse, runs.order[i], place);
      }
      write(kCounts, place, runs.starts[run + 1] - runs.starts[run]);
    }
    CopySlices(launch, op.choice, firsts);
  }

  ops::Unique op;
};

struct TriluKernel {
  explicit TriluKernel(Node node) : upper(ops::Trilu(node).upper) {}

  void Run(const Launch& launch) const {
    const gs_tensor& input = launch.input(0);
    const int64_t rows = SizeFromEnd(input.shape, 2);
    const int64_t columns = SizeFromEnd(input.shape, 1);
    const int64_t k = launch.HasInput(ops::Trilu::kDiagonal)
                          ? *Data<int64_t>(launch.input(ops::Trilu::kDiagonal))
                          : 0;
    const int64_t shift = std::clamp(k, -rows, columns) + (upper ? 0 : 1);
    const size_t element_bytes = ElementBytes(input.type);
    const size_t bytes = static_cast<size_t>(columns) * element_bytes;
    ForEachRow(Device::From(launch.device()), ByteSize(input) / bytes, bytes, [&](size_t row) {
      const int64_t column =
          std::clamp<int64_t>(static_cast<int64_t>(row) % rows + shift, 0, columns);
      const size_t cut = static_cast<size_t>(column) * element_bytes;
      const Interval kept = upper ? Interval{cut, bytes} : Interval{0, cut};
      std::byte* target = Data<std::byte>(launch.output(0)) + row * bytes;
      std::memset(target, 0, kept.begin);
      std::memcpy(target + kept.begin, Data<std::byte>(input) + row * bytes + kept.begin,
                  kept.end - kept.begin);
      std::memset(target + kept.end, 0, bytes - kept.end);
    });
  }

  bool upper;
};

struct BitCastKernel {
  static void Run(const Launch& launch) {
    CopyTensor(Device::From(launch.device()), launch.input(0), launch.output(0));
  }
};

}  // namespace

void AddSelectionKernels(OperatorSet& set) {
  set.AddKernel<NonZeroKernel>("cpu", "", "NonZero");
  set.AddKernel<CompressKernel>("cpu", "", "Compress");
  set.AddKernel<UniqueKernel>("cpu", "", "Unique");
  set.AddKernel<TriluKernel>("cpu", "", "Trilu");
  set.AddKernel<BitCastKernel>("cpu", "", "BitCast");
}

}  // namespace gs::cpu::general
