// Products of two tensors of bytes, in all their spellings. A constant matrix B is packed at load,
// and any other in each run.
#include <optional>

#include "gearshift/ops/products/integer_matmul.hpp"
#include "kernels/quantisation/dynamic.hpp"
#include "products/kernels.hpp"
#include "products/linear_tail.hpp"

namespace gs::cpu {
namespace {

// Taking this from a uint8 and its zero point makes them int8, and adding it does the reverse.
constexpr int32_t kHalfByteRange = 128;

// Exporters often halve the range of weights, because two products then fit into 16 bits. Lowers
// such codes to at most kHalfByteRange, and returns by how much. Padding stays zero.
std::optional<uint8_t> LowerNarrowCodes(std::span<const uint8_t> stored, uint8_t flip,
                                        std::span<uint8_t> packed) {
  uint8_t lowest = UINT8_MAX;
  uint8_t highest = 0;
  for (const uint8_t byte : stored) {
    lowest = std::min<uint8_t>(lowest, byte ^ flip);
    highest = std::max<uint8_t>(highest, byte ^ flip);
  }
  if (highest - lowest > kHalfByteRange) return std::nullopt;
  for (uint8_t& code : packed) code = std::max(code, lowest) - lowest;
  return lowest;
}

// B as the integer product takes it: its panels, the sum of each column, and a last word that says
// how far the codes were lowered, or is -1 if they are not narrow.
class IntegerMatrix {
 public:
  IntegerMatrix(InstructionSet set, const gs_tensor& b)
      : form_(set, b.type, CountFromEnd(b.shape, b.shape.rank == 1 ? 1 : 2),
              b.shape.rank == 1 ? 1 : CountFromEnd(b.shape, 1)) {}

  const WeightForm& form() const { return form_; }
  size_t sums_offset() const { return form_.PackedBytes(kWeightElements) / sizeof(uint32_t); }
  size_t word_count() const { return sums_offset() + form_.padded_columns() + 1; }

  void Pack(Device& device, const gs_tensor& b, size_t matrix, void* packed) const {
    const size_t first = matrix * form_.depth * form_.columns;
    form_.Pack(device, kWeightElements, {Data<const void>(b), b.type, first, form_.columns, 1},
               packed);
    const std::optional<uint8_t> lowered =
        LowerNarrowCodes({Data<const uint8_t>(b) + first, form_.depth * form_.columns},
                         b.type == GS_INT8 ? kHalfByteRange : 0,
                         {static_cast<uint8_t*>(packed),
                          form_.groups() * form_.padded_columns() * sizeof(uint32_t)});
    static_cast<int32_t*>(packed)[word_count() - 1] = lowered ? *lowered : -1;

    const size_t width = form_.panel_columns();
    const auto* word = static_cast<const uint32_t*>(packed);
    uint32_t* sums = static_cast<uint32_t*>(packed) + sums_offset();
    std::fill_n(sums, form_.padded_columns(), 0);
    for (size_t column = 0; column < form_.columns; column += width) {
      for (size_t row = 0, rows = form_.groups(); row < rows; ++row) {
        for (size_t i = 0; i < width; ++i, ++word) {
          const uint32_t pairs = (*word & 0x00ff00ff) + (*word >> 8 & 0x00ff00ff);
          sums[column + i] += (pairs & 0xffff) + (pairs >> 16);
        }
      }
    }
  }

 private:
  WeightForm form_;
};

class IntegerMatMulKernel : public FloatKernel {
 public:
  struct Plan {
    IntegerMatrix b;
    LinearTail::Plan tail;
    BroadcastIndex a_matrix;
    BroadcastIndex b_matrix;
    size_t products;
    size_t a_stride;
    // Offsets in the workspace.
    size_t quantised_a, rows_of_a, row_sums, packed_b, b_zeros, scales, unrounded;
  };

  IntegerMatMulKernel(Node node, gs_device* device)
      : FloatKernel(device),
        inputs_(node.op()),
        tail_(inputs_, ops::IntegerMatMul(node).activation),
        packs_at_load_(node.IsConstant(inputs_.b) && node.input(inputs_.b).shape.rank == 2 &&
                       ElementCount(node.input(inputs_.b).shape) > 0) {
    RequireSupport(!IsHalf(node.output(0).type), "the cpu kernel gives float32, not ",
                   TypeName(node.output(0).type));
  }

  void DescribeWeight(const Launch& launch, size_t input, gs_weight_form& form) const {
    if (input != inputs_.b || !packs_at_load_) return;
    const IntegerMatrix b(instruction_set(), launch.input(input));
    StrCat("cpu.bytes/", b.form().panel_columns(), '/', launch.input(input).type, '/',
           b.form().depth, 'x', b.form().columns)
        .copy(form.layout, sizeof(form.layout) - 1);
    form.packed_bytes = b.word_count() * sizeof(uint32_t);
  }

  void PackWeight(const Launch& launch, size_t input, gs_memory target) const {
    IntegerMatrix(instruction_set(), launch.input(input))
        .Pack(Device::From(launch.device()), launch.input(input), 0, gs_memory_address(target));
  }

  Plan Prepare(const Launch& launch, size_t& workspace_bytes) const {
    const gs_tensor& a = launch.input(0);
    const IntegerMatrix b(instruction_set(), launch.input(inputs_.b));
    const gs_shape a_batch = WithoutLastAxes(a.shape, 2);
    const gs_shape b_batch = WithoutLastAxes(launch.input(inputs_.b).shape, 2);
    const gs_shape batch = Broadcast(a_batch, b_batch);
    const size_t products = ElementCount(b_batch) == 1 ? 1 : ElementCount(batch);
    const size_t rows = CountFromEnd(a.shape, 2) * ElementCount(batch) / products;
    // An odd number of cache lines, so that the rows of a tile do not compete for one cache set.
    const size_t a_stride = (DivideUp(b.form().depth, kCacheLineBytes) | 1) * kCacheLineBytes;
    const bool rounds_result = launch.HasInput(inputs_.y_scale);

    WorkspaceLayout workspace;
    const Plan plan{
        .b = b,
        .tail = tail_.Prepare(launch, {rows, b.form().depth, b.form().columns}, workspace),
        .a_matrix = {a_batch, batch},
        .b_matrix = {b_batch, batch},
        .products = products,
        .a_stride = a_stride,
        .quantised_a = workspace.Add(a.type == GS_FLOAT32 ? DivideUp(ElementCount(a.shape), 4) : 0),
        .rows_of_a = workspace.Add(rows * a_stride / sizeof(float)),
        .row_sums = workspace.Add(rows),
        .packed_b = workspace.Add(packs_at_load_ ? 0 : b.word_count()),
        .b_zeros = workspace.Add(b.form().padded_columns()),
        .scales = workspace.Add(b.form().padded_columns()),
        .unrounded = workspace.Add(rounds_result ? ElementCount(launch.output(0).shape) : 0)};
    workspace_bytes = workspace.bytes();
    return plan;
  }

  void Run(const Launch& launch, const Plan& plan) const {
    const LeftBytes a = ReadLeft(launch, plan);
    IntegerOperands operands{.a_stride = plan.a_stride,
                             .a_zero = a.zero,
                             .b_zeros = WriteZeros(launch, plan),
                             .scales = WriteScales(launch, plan, a.scale)};
    const bool rounds_result = launch.HasInput(inputs_.y_scale);
    float* unrounded = Workspace(launch) + plan.unrounded;
    tail_.Run(launch, plan.tail, [&](const GemmOperands& output) {
      operands.output = output;
      if (rounds_result) operands.output.c = unrounded;
      for (size_t product = 0; product < plan.products; ++product) {
        Multiply(launch, plan, a, product, operands);
      }
    });
    if (!rounds_result) return;
    const gs_tensor& y = launch.output(0);
    IntegerRoutinesFor(instruction_set())
        .round_to_bytes({unrounded, ElementCount(y.shape)},
                        RoundingTo(y.type, 1, ReadScalar(launch, inputs_.y_zero, 0)),
                        Data<uint8_t>(y));
  }

 private:
  // The zero point is that of the bytes after xor with flip, which are int8.
  struct LeftBytes {
    const uint8_t* data;
    uint8_t flip;
    int32_t zero;
    float scale;
  };

  template <typename T>
  static T* Scratch(const Launch& launch, size_t offset) {
    return reinterpret_cast<T*>(Workspace(launch) + offset);
  }

  LeftBytes ReadLeft(const Launch& launch, const Plan& plan) const {
    const gs_tensor& a = launch.input(0);
    const uint8_t* data = Data<const uint8_t>(a);
    Rounding rounding{ReadScalar(launch, inputs_.a_scale, 1),
                      ReadScalar(launch, inputs_.a_zero, 0)};
    if (a.type == GS_FLOAT32) {
      auto* quantised = Scratch<uint8_t>(launch, plan.quantised_a);
      rounding =
          QuantiseDynamically(Device::From(launch.device()), Elements<const float>(a), quantised);
      data = quantised;
    }
    const uint8_t flip = a.type == GS_INT8 ? 0 : kHalfByteRange;
    return {data, flip, static_cast<int32_t>(rounding.zero) - flip, rounding.scale};
  }

  // An input with one element, or one for each column. It is zero where the node has none.
  static std::span<float> ReadColumns(const Launch& launch, const Plan& plan, size_t input) {
    const std::span values(Workspace(launch) + plan.scales, plan.b.form().padded_columns());
    const size_t columns = launch.HasInput(input) ? plan.b.form().columns : 0;
    std::ranges::fill(values.subspan(columns), 0.0f);
    if (columns == 0) return values;
    const gs_tensor& tensor = launch.input(input);
    const size_t stride = ElementCount(tensor.shape) == 1 ? 0 : 1;
    ReadRow({Data<const void>(tensor), tensor.type, 0, 0, stride}, 0, columns, values.data());
    return values;
  }

  // It borrows the place of the scales.
  const int32_t* WriteZeros(const Launch& launch, const Plan& plan) const {
    const int32_t offset = launch.input(inputs_.b).type == GS_INT8 ? kHalfByteRange : 0;
    auto* zeros = Scratch<int32_t>(launch, plan.b_zeros);
    std::ranges::transform(ReadColumns(launch, plan, inputs_.b_zero), zeros,
                           [offset](float zero) { return static_cast<int32_t>(zero) + offset; });
    return zeros;
  }

  const float* WriteScales(const Launch& launch, const Plan& plan, float a_scale) const {
    if (!launch.HasInput(inputs_.b_scale)) return nullptr;
    const float y_scale = ReadScalar(launch, inputs_.y_scale, 1);
    const std::span scales = ReadColumns(launch, plan, inputs_.b_scale);
    for (float& scale : scales) scale = a_scale * scale / y_scale;
    return scales.data();
  }

  void Multiply(const Launch& launch, const Plan& plan, const LeftBytes& a, size_t product,
                IntegerOperands operands) const {
    Device& device = Device::From(launch.device());
    const IntegerRoutines& routines = IntegerRoutinesFor(instruction_set());
    const GemmSizes sizes = plan.tail.gemm.sizes();
    const uint8_t* from = a.data + plan.a_matrix(product) * sizes.rows * sizes.depth;
    auto* rows = Scratch<int8_t>(launch, plan.rows_of_a);
    auto* row_sums = Scratch<int32_t>(launch, plan.row_sums);
    const size_t grain = DivideUp(4 * kConversionsPerThread, plan.a_stride);
    device.ParallelRanges(sizes.rows, grain, [&](size_t begin, size_t end) {
      for (size_t row = begin; row < end; ++row) {
        int8_t* to = rows + row * plan.a_stride;
        const int64_t sum = routines.copy_row(from + row * sizes.depth, sizes.depth, a.flip, to);
        std::fill(to + sizes.depth, to + RoundUp(sizes.depth, 4), 0);
        row_sums[row] = static_cast<int32_t>(sum - static_cast<int64_t>(sizes.depth) * a.zero);
      }
    });

    const gs_tensor& b = launch.input(inputs_.b);
    auto* packed = packs_at_load_ ? Data<int32_t>(b) : Scratch<int32_t>(launch, plan.packed_b);
    if (!packs_at_load_) plan.b.Pack(device, b, plan.b_matrix(product), packed);
    operands.a = rows;
    operands.row_sums = row_sums;
    operands.b = packed;
    const int32_t lowered = packed[plan.b.word_count() - 1];
    operands.b_is_narrow = lowered >= 0;
    operands.b_lowered_by = std::max(lowered, 0);
    operands.column_sums = packed + plan.b.sums_offset();
    operands.output.c += product * sizes.rows * sizes.columns;
    plan.tail.gemm.ForEachBlock(device, [&](const GemmBlock& block) {
      routines.multiply(instruction_set(), operands, block);
    });
  }

  ProductInputs inputs_;
  LinearTail tail_;
  bool packs_at_load_;
};

}  // namespace

void AddIntegerProductKernels(OperatorSet& set) {
  set.AddKernel<IntegerMatMulKernel>("cpu", "", "MatMulInteger");
  set.AddKernel<IntegerMatMulKernel>("cpu", "", "QLinearMatMul");
  set.AddKernel<IntegerMatMulKernel>("cpu", "com.microsoft", "MatMulIntegerToFloat");
  set.AddKernel<IntegerMatMulKernel>("cpu", "com.microsoft", "DynamicQuantizeMatMul");
  set.AddKernel<IntegerMatMulKernel>("cpu", "gearshift", "IntegerLinear");
}

}  // namespace gs::cpu
