// Kernels that copy the elements that indices name. Every index is checked before any is used.
#include <cstring>

#include "gearshift/cpp/broadcast.hpp"
#include "ops/kernels.hpp"
#include "ops/loop_nest.hpp"
#include "ops/scalar.hpp"

namespace gs::cpu::ops {
namespace {

// Input 1, as tuples of `depth` indices into consecutive axes of input 0.
class IndexTuples {
 public:
  IndexTuples(Node node, size_t first_axis, size_t depth)
      : data_(Data<void>(node.input(1))),
        wide_(node.input(1).type == GS_INT64),
        sizes_(node.input(0).shape.sizes + first_axis, depth),
        count_(ElementCount(node.input(1).shape) / depth) {
    for (size_t tuple = 0; tuple < count_; ++tuple) {
      for (size_t i = 0; i < depth; ++i) {
        const int64_t index = Index(tuple * depth + i);
        const int64_t size = sizes_[i];
        if (index >= -size && index < size) [[likely]] {
          continue;
        }
        Fail(GS_OUT_OF_RANGE, "index ", index, " is out of range: axis ", first_axis + i, " of ",
             node.input(0).shape,
             size > 0 ? StrCat(" allows ", -size, " to ", size - 1) : " is empty");
      }
    }
  }

  size_t count() const { return count_; }

  // The tuple's place among all that those axes hold, in row-major order.
  size_t Position(size_t tuple) const {
    int64_t position = 0;
    for (size_t i = 0; i < sizes_.size(); ++i) {
      const int64_t index = Index(tuple * sizes_.size() + i);
      position = position * sizes_[i] + (index < 0 ? index + sizes_[i] : index);
    }
    return static_cast<size_t>(position);
  }

 private:
  int64_t Index(size_t i) const {
    return wide_ ? static_cast<const int64_t*>(data_)[i] : static_cast<const int32_t*>(data_)[i];
  }

  const void* data_;
  bool wide_;
  std::span<const int64_t> sizes_;
  size_t count_;
};

// Gather and GatherND. The axes before the indexed ones hold tables, and those after them make up a
// row. Gather looks up all tuples in each table, and GatherND gives each table its share of them.
class GatherRowsKernel {
 public:
  explicit GatherRowsKernel(Node node)
      : takes_tuples_(node.op() == "GatherND"),
        first_axis_(ResolveAxis(node.Int(takes_tuples_ ? "batch_dims" : "axis", 0),
                                node.input(0).shape.rank)) {}

  // An embedding table stays in the model's file, and rows that nobody asks for are never read.
  void DescribeWeight(const Launch& /*launch*/, size_t input, gs_weight_form& form) const {
    if (input == 0) form.flags = GS_WEIGHT_ANY_ALIGNMENT;
  }

  void Run(const Launch& launch) const {
    const gs_tensor& data = launch.input(0);
    const auto depth =
        static_cast<size_t>(takes_tuples_ ? SizeFromEnd(launch.input(1).shape, 1) : 1);
    const IndexTuples tuples(launch, first_axis_, depth);
    const size_t tables = ElementCount(data.shape, 0, first_axis_);
    const size_t table_rows = ElementCount(data.shape, first_axis_, first_axis_ + depth);
    const size_t row_size = ElementCount(data.shape, first_axis_ + depth);
    const size_t row_bytes = row_size * ElementBytes(data.type);
    const size_t lookups = takes_tuples_ ? tuples.count() / tables : tuples.count();
    const auto* input = Data<const std::byte>(data);
    auto* output = Data<std::byte>(launch.output(0));

    const auto copy_rows = [&](size_t begin, size_t end) {
      for (size_t table = begin / lookups, row = begin; row < end; ++table) {
        const size_t first_row = takes_tuples_ ? 0 : table * lookups;
        for (; row < std::min(end, (table + 1) * lookups); ++row) {
          const size_t source = table * table_rows + tuples.Position(row - first_row);
          std::memcpy(output + row * row_bytes, input + source * row_bytes, row_bytes);
        }
      }
    };
    Device::From(launch.device())
        .ParallelRanges(tables * lookups, DivideUp(kGrain, row_size), copy_rows);
  }

 private:
  bool takes_tuples_;
  size_t first_axis_;
};

class GatherElementsKernel {
 public:
  explicit GatherElementsKernel(Node node)
      : axis_(ResolveAxis(node.Int("axis", 0), node.input(0).shape.rank)) {}

  // The walk stays at index 0 of the indexed axis.
  LoopNest Prepare(const Launch& launch, size_t& /*workspace_bytes*/) const {
    const gs_shape& shape = launch.output(0).shape;
    LoopNest nest;
    for (size_t axis = shape.rank; axis-- > 0;) {
      nest.AddOuterAxis(shape.sizes[axis],
                        {axis == axis_ ? 0 : StrideOf(launch.input(0).shape, axis)});
    }
    return nest;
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
  template <typename Bits>
  static void Pick(const Tile& tile, const IndexTuples& indices, size_t stride) {
    size_t element = tile.first;
    for (size_t row = 0; row < tile.rows; ++row) {
      for (size_t column = 0; column < tile.columns; ++column) {
        const Bits* line = &tile.At<Bits>(0, row, column);
        tile.DenseRow<Bits>(row)[column] = line[indices.Position(element++) * stride];
      }
    }
  }

  size_t axis_;
};

}  // namespace

void AddGatherKernels(OperatorSet& set) {
  set.AddKernel<GatherRowsKernel>("cpu", "", "Gather");
  set.AddKernel<GatherRowsKernel>("cpu", "", "GatherND");
  set.AddKernel<GatherElementsKernel>("cpu", "", "GatherElements");
}

}  // namespace gs::cpu::ops
