#include "kernels/recurrent/gate_weights.hpp"

#include "kernels/float_kernel.hpp"
#include "kernels/quantisation/dynamic.hpp"

namespace gs::cpu {
namespace {

// Offsets in the scratch of a quantised product.
struct ByteScratch {
  ByteScratch(const IntegerMatrix& matrix, size_t rows)
      : zeros(layout.Add(matrix.form().padded_columns())),
        scales(layout.Add(matrix.form().padded_columns())),
        codes(layout.AddArrayOf<uint8_t>(rows * matrix.form().depth)),
        product(layout.Add(matrix.ScratchCount(rows))) {}

  WorkspaceLayout layout;
  size_t zeros, scales, codes, product;
};

// Of a tensor with one element for each direction, or for each of its columns too.
void ReadForColumns(const gs_tensor& tensor, size_t direction, size_t columns, float* to) {
  const size_t stride = tensor.shape.rank == 2 ? 1 : 0;
  ReadRow({Data<const void>(tensor), tensor.type, 0, ElementCount(tensor.shape, 1), stride},
          direction, columns, to);
}

}  // namespace

GateWeights::GateWeights(const Launch& launch, const ops::Recurrent& op, size_t input,
                         size_t early_gates)
    : set_(Device::From(launch.device()).instruction_set()),
      input_(input),
      directions_(op.directions()),
      depth_(CountFromEnd(launch.input(input).shape, op.is_quantised ? 2 : 1)),
      columns_(CountFromEnd(launch.input(input).shape, op.is_quantised ? 1 : 2)),
      early_columns_(columns_ / op.gates() * early_gates) {
  if (op.is_quantised) bytes_.emplace(set_, launch.input(input));
  WorkspaceLayout layout;
  layout.Add(bytes_ ? bytes_->word_count()
                    : PanelLayout(set_, depth_, early_columns_).element_count());
  late_offset_ = layout.Add(PanelLayout(set_, depth_, columns_ - early_columns_).element_count());
  direction_count_ = layout.count();
}

size_t GateWeights::ScratchCount(size_t rows) const {
  return bytes_ ? ByteScratch(*bytes_, rows).layout.count() : 0;
}

void GateWeights::Describe(gs_weight_form& form) const {
  StrCat("cpu.gates/", GemmRoutinesFor(set_).panel_columns, '/',
         bytes_ ? bytes_->form().type : GS_FLOAT32, '/', depth_, 'x', columns_, '/', early_columns_)
      .copy(form.layout, sizeof(form.layout) - 1);
  form.packed_bytes = packed_count() * sizeof(float);
}

void GateWeights::Pack(const Launch& launch, float* packed) const {
  Device& device = Device::From(launch.device());
  const gs_tensor& stored = launch.input(input_);
  for (size_t direction = 0; direction < directions_; ++direction, packed += direction_count_) {
    if (bytes_) {
      bytes_->Pack(device, stored, direction, packed);
      continue;
    }
    const MatrixView matrix{Data<const float>(stored) + direction * columns_ * depth_, 1, depth_};
    PanelLayout(set_, depth_, early_columns_).Pack(device, matrix, packed);
    PanelLayout(set_, depth_, columns_ - early_columns_)
        .Pack(device, matrix.From(0, early_columns_), packed + late_offset_);
  }
}

GateProduct::GateProduct(const Launch& launch, const GateWeights& weights, const Choice& choice)
    : device_(Device::From(launch.device())),
      weights_(weights),
      first_column_(choice.is_late ? weights.early_columns_ : 0),
      plan_(device_,
            {choice.rows, weights.depth_,
             choice.is_late ? weights.columns_ - first_column_ : weights.early_columns_},
            choice.threads),
      packed_(choice.packed + choice.direction * weights.direction_count_ +
              (choice.is_late ? weights.late_offset_ : 0)),
      scratch_(choice.scratch) {
  if (!weights.bytes_) return;
  const IntegerMatrix& matrix = *weights.bytes_;
  const ByteScratch at(matrix, choice.rows);
  const std::span values(scratch_ + at.scales, matrix.form().padded_columns());
  std::ranges::fill(values, 0.0F);
  ReadForColumns(launch.input(ops::Recurrent::ZeroOf(weights.input_)), choice.direction,
                 weights.columns_, values.data());
  std::ranges::transform(values, reinterpret_cast<int32_t*>(scratch_ + at.zeros),
                         [&](float zero) { return matrix.PackedZero(zero); });
  ReadForColumns(launch.input(ops::Recurrent::ScaleOf(weights.input_)), choice.direction,
                 weights.columns_, values.data());
}

void GateProduct::Run(const float* rows, const float* bias, float* sums) const {
  const GemmOperands operands{
      .a = rows,
      .a_stride = weights_.depth_,
      .packed_b = packed_,
      .c = sums + first_column_,
      .c_stride = weights_.columns_,
      .epilogue = {.bias = bias != nullptr ? bias + first_column_ : nullptr}};
  if (weights_.bytes_) return RunOnBytes(*weights_.bytes_, operands);
  plan_.Run(device_, operands);
}

void GateProduct::RunOnBytes(const IntegerMatrix& matrix, GemmOperands operands) const {
  const size_t rows = plan_.sizes().rows;
  const ByteScratch at(matrix, rows);
  auto* codes = reinterpret_cast<uint8_t*>(scratch_ + at.codes);
  const Rounding rounding =
      QuantiseDynamically(device_, {operands.a, rows * weights_.depth_}, codes);
  operands.epilogue.scale = rounding.scale;
  matrix.Multiply(device_, plan_, {codes, GS_UINT8, static_cast<int32_t>(rounding.zero)},
                  {.b = packed_,
                   .b_zeros = reinterpret_cast<const int32_t*>(scratch_ + at.zeros),
                   .scales = scratch_ + at.scales,
                   .output = operands},
                  scratch_ + at.product);
}

}  // namespace gs::cpu
