// Kernels that copy the elements that indices name.
#include <cstring>

#include "gearshift/cpp/broadcast.hpp"
#include "gearshift/ops/movement/gather.hpp"
#include "kernels/elements.hpp"
#include "kernels/kernels.hpp"
#include "kernels/movement/index_tuples.hpp"

namespace gs::cpu::general {
namespace {

// Gather and GatherND. The axes before the indexed ones hold tables, and those after them make up a
// row. Gather looks up all tuples in each table, and GatherND gives each table its share of them.
class GatherRowsKernel {
 public:
  explicit GatherRowsKernel(Node node)
      : takes_tuples_(node.op() == "GatherND"),
        first_axis_(
            ResolveAxis(takes_tuples_ ? ops::GatherND(node).batch_axes : ops::Gather(node).axis,
                        node.input(0).shape.rank)) {}

  // An embedding table stays in the model's file, and rows that nobody asks for are never read.
  void DescribeWeight(const Launch& /*launch*/, size_t input, gs_weight_form& form) const {
    if (input == ops::Indexed::kData) form.flags = GS_WEIGHT_ANY_ALIGNMENT;
  }

  void Run(const Launch& launch) const {
    const gs_tensor& data = launch.input(0);
    const auto depth = static_cast<size_t>(
        takes_tuples_ ? SizeFromEnd(launch.input(ops::Indexed::kIndices).shape, 1) : 1);
    const IndexTuples tuples(launch, first_axis_, depth);
    const size_t tables = ElementCount(data.shape, 0, first_axis_);
    const size_t table_rows = ElementCount(data.shape, first_axis_, first_axis_ + depth);
    const size_t row_size = ElementCount(data.shape, first_axis_ + depth);
    const size_t row_bytes = row_size * ElementBytes(data.type);
    const size_t lookups = takes_tuples_ ? tuples.count() / tables : tuples.count();
    const auto* input = Data<const std::byte>(data);
    auto* output = Data<std::byte>(launch.output(0));

    const auto pick = WithElementBits(data.type, []<typename Bits>(Bits) { return &Pick<Bits>; });
    const auto copy_rows = [&](size_t begin, size_t end) {
      for (size_t table = begin / lookups, row = begin; row < end; ++table) {
        const size_t first_row = takes_tuples_ ? 0 : table * lookups;
        const size_t stop = std::min(end, (table + 1) * lookups);
        if (row_size == 1) {
          pick(input + table * table_rows * row_bytes, tuples, {row - first_row, stop - first_row},
               output + row * row_bytes);
          row = stop;
        }
        for (; row < stop; ++row) {
          const size_t source = table * table_rows + tuples.Position(row - first_row);
          std::memcpy(output + row * row_bytes, input + source * row_bytes, row_bytes);
        }
      }
    };
    Device::From(launch.device())
        .ParallelRanges(tables * lookups, DivideUp(kGrain, row_size), copy_rows);
  }

 private:
  // Rows of one element are not worth a call each.
  template <typename Bits>
  static void Pick(const void* table, IndexTuples tuples, Interval chosen, void* to) {
    tuples.WithPositions([=](auto position) {
      for (size_t i = 0; i < chosen.size(); ++i) {
        static_cast<Bits*>(to)[i] = static_cast<const Bits*>(table)[position(chosen.begin + i)];
      }
    });
  }

  bool takes_tuples_;
  size_t first_axis_;
};

class GatherElementsKernel {
 public:
  explicit GatherElementsKernel(Node node)
      : axis_(ResolveAxis(ops::GatherElements(node).axis, node.input(0).shape.rank)) {}

  LoopNest Prepare(const Launch& launch, size_t& /*workspace_bytes*/) const {
    return WalkOfElementIndices(launch, axis_);
  }

  void Run(const Launch& launch, const LoopNest& nest) const {
    const gs_tensor& data = launch.input(0);
    const IndexTuples indices(launch, axis_, 1);
    const size_t stride = ElementCount(data.shape, axis_ + 1);
    const auto pick = WithElementBits(data.type, []<typename Bits>(Bits) { return &Pick<Bits>; });
    const Addresses addresses{Data<void>(launch.output(0)), {Data<void>(data)}};
    Device::From(launch.device())
        .ParallelRanges(nest.count(), kGrain, [&](size_t begin, size_t end) {
          nest.ForEachTile(addresses, begin, end,
                           [&](const Tile& tile) { pick(tile, indices, stride); });
        });
  }

 private:
  // It takes copies, which cannot alias the output.
  template <typename Bits>
  static void Pick(Tile tile, IndexTuples indices, size_t stride) {
    indices.WithPositions([&](auto position) {
      size_t element = tile.first;
      for (size_t row = 0; row < tile.rows; ++row) {
        const Bits* line = tile.Row<Bits>(0, row);
        for (Bits& picked : std::span(tile.DenseRow<Bits>(row), tile.columns)) {
          picked = line[position(element++) * stride];
          line += tile.operands[0].column_stride;
        }
      }
    });
  }

  size_t axis_;
};

struct ReverseSequenceKernel {
  explicit ReverseSequenceKernel(Node node)
      : time_first(ops::ReverseSequence(node).time_axis == 0) {}

  void Run(const Launch& launch) const {
    const gs_tensor& input = launch.input(0);
    const auto lengths = Elements<const int64_t>(launch.input(ops::ReverseSequence::kLengths));
    const int64_t longest = input.shape.sizes[time_first ? 0 : 1];
    for (const int64_t length : lengths) {
      if (length >= 0 && length <= longest) continue;
      Fail(GS_OUT_OF_RANGE, "length ", length, " is out of range: ", input.shape, " allows 0 to ",
           longest);
    }
    const auto steps = static_cast<size_t>(longest);
    const size_t step_rows = time_first ? lengths.size() : 1;
    const size_t bytes = ElementCount(input.shape, 2) * ElementBytes(input.type);
    ForEachRow(Device::From(launch.device()), steps * lengths.size(), bytes, [&](size_t row) {
      const size_t step = row / step_rows % steps;
      const auto length = static_cast<size_t>(lengths[time_first ? row % step_rows : row / steps]);
      const size_t mirrored = step < length ? length - 1 - step : step;
      const size_t source = row - step * step_rows + mirrored * step_rows;
      std::memcpy(Data<std::byte>(launch.output(0)) + row * bytes,
                  Data<std::byte>(input) + source * bytes, bytes);
    });
  }

  bool time_first;
};

}  // namespace

void AddGatherKernels(OperatorSet& set) {
  set.AddKernel<GatherRowsKernel>("cpu", "", "Gather");
  set.AddKernel<GatherRowsKernel>("cpu", "", "GatherND");
  set.AddKernel<GatherElementsKernel>("cpu", "", "GatherElements");
  set.AddKernel<ReverseSequenceKernel>("cpu", "", "ReverseSequence");
}

}  // namespace gs::cpu::general
