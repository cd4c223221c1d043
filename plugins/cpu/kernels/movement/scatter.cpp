// Kernels that copy a tensor, and write updates over parts of the copy. Updates apply in their
// order, on one thread, so those that name one place always give the same result.
#include "gearshift/ops/movement/scatter.hpp"
#include "gearshift/cpp/broadcast.hpp"
#include "kernels/elements.hpp"
#include "kernels/kernels.hpp"
#include "kernels/movement/index_tuples.hpp"

namespace gs::cpu::general {
namespace {

using ops::Merge;

// Merges consecutive rows of `updates`, of `width` elements each, into the target's rows at
// `places`.
using MergeLoop = void(void* target, std::span<const size_t> places, const void* updates,
                       size_t width);

template <typename T, Merge kMerge>
void MergeRows(void* target, std::span<const size_t> places, const void* updates, size_t width) {
  const auto* update = static_cast<const T*>(updates);
  for (const size_t place : places) {
    for (T& old : std::span(static_cast<T*>(target) + place * width, width)) {
      const T value = *update++;
      if constexpr (kMerge == Merge::kReplace) old = value;
      if constexpr (kMerge == Merge::kAdd) old = static_cast<T>(Wrapping(old) + Wrapping(value));
      if constexpr (kMerge == Merge::kMul) old = static_cast<T>(Wrapping(old) * Wrapping(value));
      if constexpr (kMerge == Merge::kMax) old = Larger(old, value);
      if constexpr (kMerge == Merge::kMin) old = Smaller(old, value);
    }
  }
}

// Null for a type that it does not cover.
MergeLoop* FindMergeLoop(Merge merge, gs_type type) {
  if (merge == Merge::kReplace) {
    return WithElementBits(type,
                           []<typename Bits>(Bits) { return &MergeRows<Bits, Merge::kReplace>; });
  }
  if (type == GS_BOOL) {
    return FindMergeLoop(merge == Merge::kAdd || merge == Merge::kMax ? Merge::kMax : Merge::kMin,
                         GS_UINT8);
  }
  return WithType(Numbers{}, type, [&]<typename T>(T) -> MergeLoop* {
    switch (merge) {
      case Merge::kAdd: return &MergeRows<T, Merge::kAdd>;
      case Merge::kMul: return &MergeRows<T, Merge::kMul>;
      case Merge::kMax: return &MergeRows<T, Merge::kMax>;
      default: return &MergeRows<T, Merge::kMin>;
    }
  });
}

Merge MergeOf(Node node) {
  const Merge merge = ops::ReadMerge(node);
  const gs_type type = node.input(0).type;
  RequireSupport(FindMergeLoop(merge, type) != nullptr, "the CPU has no reduction of ",
                 TypeName(type));
  return merge;
}

// Takes the place of each row of the updates in turn, and merges them in batches, so that the code
// that finds places need not know the type.
class UpdateWriter {
 public:
  UpdateWriter(const Launch& launch, Merge merge, size_t width)
      : loop_(FindMergeLoop(merge, launch.input(0).type)),
        target_(Data<void>(launch.output(0))),
        updates_(Data<const std::byte>(launch.input(ops::Indexed::kUpdates))),
        width_(width),
        row_bytes_(width * ElementBytes(launch.input(0).type)) {
    CopyTensor(Device::From(launch.device()), launch.input(0), launch.output(0));
  }

  void Add(size_t place) {
    places_[waiting_++] = place;
    if (waiting_ == places_.size()) Flush();
  }

  void Flush() {
    loop_(target_, std::span(places_).first(waiting_), updates_, width_);
    updates_ += waiting_ * row_bytes_;
    waiting_ = 0;
  }

 private:
  MergeLoop* loop_;
  void* target_;
  const std::byte* updates_;
  size_t width_;
  size_t row_bytes_;
  size_t waiting_ = 0;
  std::array<size_t, 256> places_;
};

struct ScatterElementsKernel {
  explicit ScatterElementsKernel(Node node)
      : merge(MergeOf(node)),
        axis(ResolveAxis(ops::ScatterElements(node).axis, node.input(0).shape.rank)) {}

  LoopNest Prepare(const Launch& launch, size_t& /*workspace_bytes*/) const {
    return WalkOfElementIndices(launch, axis);
  }

  void Run(const Launch& launch, const LoopNest& nest) const {
    const IndexTuples indices(launch, axis, 1);
    const size_t stride = ElementCount(launch.input(0).shape, axis + 1);
    UpdateWriter writer(launch, merge, 1);
    nest.ForEachTile({}, 0, nest.count(), [&](const Tile& tile) {
      const Tile::Operand data = tile.operands[0];
      size_t element = tile.first;
      for (size_t row = 0; row < tile.rows; ++row) {
        ptrdiff_t line = data.offset + static_cast<ptrdiff_t>(row) * data.row_stride;
        for (size_t column = 0; column < tile.columns; ++column, line += data.column_stride) {
          writer.Add(static_cast<size_t>(line) + indices.Position(element++) * stride);
        }
      }
    });
    writer.Flush();
  }

  Merge merge;
  size_t axis;
};

struct ScatterNDKernel {
  explicit ScatterNDKernel(Node node) : merge(MergeOf(node)) {}

  void Run(const Launch& launch) const {
    const auto depth =
        static_cast<size_t>(SizeFromEnd(launch.input(ops::Indexed::kIndices).shape, 1));
    const IndexTuples tuples(launch, 0, depth);
    UpdateWriter writer(launch, merge, ElementCount(launch.input(0).shape, depth));
    for (size_t tuple = 0; tuple < tuples.count(); ++tuple) writer.Add(tuples.Position(tuple));
    writer.Flush();
  }

  Merge merge;
};

class TensorScatterKernel {
 public:
  explicit TensorScatterKernel(Node node)
      : axis_(ResolveAxis(ops::TensorScatter(node).axis, node.input(kCache).shape.rank)),
        circular_(ops::TensorScatter(node).circular) {}

  void Run(const Launch& launch) const {
    const gs_tensor& cache = launch.output(0);
    const gs_tensor& update = launch.input(kUpdate);
    CopyTensor(Device::From(launch.device()), launch.input(kCache), cache);

    const size_t step_bytes = ElementCount(cache.shape, axis_ + 1) * ElementBytes(cache.type);
    const size_t room = ElementCount(cache.shape, axis_, axis_ + 1) * step_bytes;
    const size_t length = ElementCount(update.shape, axis_, axis_ + 1) * step_bytes;
    const size_t per_batch = ElementCount(cache.shape, 1, axis_);
    for (size_t line = 0; length > 0 && line < ElementCount(cache.shape, 0, axis_); ++line) {
      const size_t start = Start(launch, line / per_batch) * step_bytes;
      const size_t before_end = std::min(length, room - start);
      std::byte* target = Data<std::byte>(cache) + line * room;
      const std::byte* source = Data<std::byte>(update) + line * length;
      std::memcpy(target + start, source, before_end);
      std::memcpy(target, source + before_end, length - before_end);
    }
  }

 private:
  using enum ops::TensorScatter::Input;

  size_t Start(const Launch& launch, size_t batch) const {
    const int64_t index =
        launch.HasInput(kStarts) ? Data<int64_t>(launch.input(kStarts))[batch] : 0;
    const int64_t room = launch.input(kCache).shape.sizes[axis_];
    if (circular_) return static_cast<size_t>((index % room + room) % room);
    const int64_t last = room - launch.input(kUpdate).shape.sizes[axis_];
    if (index < 0 || index > last) {
      Fail(GS_OUT_OF_RANGE, "write index ", index, " is out of range: the cache allows 0 to ",
           last);
    }
    return static_cast<size_t>(index);
  }

  size_t axis_;
  bool circular_;
};

}  // namespace

void AddScatterKernels(OperatorSet& set) {
  set.AddKernel<ScatterElementsKernel>("cpu", "", "Scatter");
  set.AddKernel<ScatterElementsKernel>("cpu", "", "ScatterElements");
  set.AddKernel<ScatterNDKernel>("cpu", "", "ScatterND");
  set.AddKernel<TensorScatterKernel>("cpu", "", "TensorScatter");
}

}  // namespace gs::cpu::general
