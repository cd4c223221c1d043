#include "operators/general/multiplication.hpp"

#include <cmath>
#include <utility>

namespace gs::gpu::general {
namespace {

struct TileForm {
  size_t group_size;
  size_t row_quads;
  size_t column_quads;
  size_t step;
  double efficiency;  // The share of a compute unit's multiply-adds that it keeps busy.

  size_t rows() const { return group_size / 4 * row_quads; }
  size_t columns() const { return 64 * column_quads; }
};

constexpr TileForm kTileForms[] = {
    {256, 2, 2, 8, 0.65}, {128, 2, 1, 16, 0.55}, {128, 1, 1, 16, 0.35}};

struct Tiling {
  const TileForm* tile;
  Grid grid;  // With the chunks along y, if they are shared.
  double cycles;
};

// A rough time, from the work of the busiest compute unit, or else from the wait for each step's
// loads. Sharing the chunks costs a launch, and their sums' way through memory.
Tiling Estimate(const ProductForm& form, size_t units, const TileForm& tile, size_t chunks) {
  constexpr double kLanesOfUnit = 128;
  constexpr double kCyclesOfLoad = 700;
  constexpr double kCyclesOfLaunch = 3000;
  constexpr double kSumsInCycle = 2;
  const Product& p = form.product;
  const size_t tiles =
      form.matrices.count * DivideUp(p.rows, tile.rows()) * DivideUp(p.columns, tile.columns());
  const size_t area = DivideUp(tiles * chunks, units) * tile.rows() * tile.columns();
  const double level = std::max(static_cast<double>(area) / kLanesOfUnit / tile.efficiency,
                                kCyclesOfLoad / static_cast<double>(tile.step));
  if (chunks == 1) return {&tile, {tiles}, level * p.depth};
  const double sums = static_cast<double>(chunks) * form.matrices.count * p.rows * p.columns;
  const bool fits = chunks <= UINT16_MAX && sums <= 1 << 24;
  const double joining = kCyclesOfLaunch + sums / kSumsInCycle / static_cast<double>(units);
  return {&tile, {tiles, chunks}, fits ? level * double{kDepthOfChunk} + joining : HUGE_VAL};
}

Tiling ChooseTiling(const ProductForm& form, const Limits& limits) {
  // With this floor, a processor that stands in for a GPU makes a small GPU's choices.
  const size_t units = std::max<size_t>(limits.compute_units, 16);
  const size_t all_chunks = std::max<size_t>(DivideUp(form.product.depth, kDepthOfChunk), 1);
  Tiling best = Estimate(form, units, kTileForms[0], 1);
  for (const size_t chunks : {size_t{1}, all_chunks}) {
    for (const TileForm& tile : kTileForms) {
      const Tiling tiling = Estimate(form, units, tile, chunks);
      if (tiling.cycles <= best.cycles) best = tiling;
    }
  }
  return best;
}

}  // namespace

size_t TakeWorkspace(size_t& workspace_bytes, size_t bytes) {
  const size_t offset = RoundUp(workspace_bytes, 64);
  workspace_bytes = offset + bytes;
  return offset;
}

ProductForm::ProductForm(int64_t rows, int64_t depth, int64_t columns)
    : product{.rows = static_cast<uint>(rows),
              .columns = static_cast<uint>(columns),
              .depth = static_cast<uint>(depth),
              .a_row_step = static_cast<uint>(depth),
              .a_depth_step = 1,
              .y_row_step = static_cast<uint>(columns),
              .alpha = 1,
              .beta = 1} {}

Multiplication::Multiplication(const Launch& launch, const ProductForm& form,
                               size_t& workspace_bytes)
    : form_(form), is_direct_(form.window && form.product.columns < 8) {
  const Product& p = form.product;
  const size_t count = size_t{form.matrices.count} * p.rows * p.columns;
  const Tiling tiling = ChooseTiling(form, LimitsOf(launch));
  const auto program = [&](std::string_view kernel, size_t group_size,
                           std::vector<Constant> constants) {
    constants.insert(constants.end(), {{"TYPE", launch.output(0).type}, {"CURVE", +form.curve}});
    const bool is_tiled = kernel == "Multiply";
    return CheckedProgram(launch, {is_tiled ? "general/product.cl" : "general/results.cl", kernel,
                                   group_size, std::move(constants)});
  };
  if (is_direct_) {
    program_ = program("ConvolveDirectly", kGroupSize, {});
    grid_ = GridOfItems(count);
    return;
  }
  const TileForm& tile = *tiling.tile;
  grid_ = tiling.grid;
  program_ = program("Multiply", tile.group_size,
                     {{"ROW_QUADS", tile.row_quads},
                      {"COLUMN_QUADS", tile.column_quads},
                      {"STEP", tile.step},
                      {"SLIDES", form.window.has_value()},
                      {"B_IS_TRANSPOSED", form.transposes_b}});
  if (grid_.y == 1) return;
  join_ = program("JoinChunks", kGroupSize, {});
  chunks_offset_ = TakeWorkspace(workspace_bytes, grid_.y * count * sizeof(float));
}

Multiplication Multiplication::Adding(const Launch& launch, ProductForm form, const gs_shape& shape,
                                      const gs_shape& addend, size_t& workspace_bytes) {
  const gs_tensor& y = launch.output(0);
  Product& p = form.product;
  const bool keeps_size = SizeOf(y.shape) == SizeOf(shape);
  const bool is_whole = SizeOf(addend) == SizeOf(shape);
  const bool is_row = SizeOf(addend) == p.y_row_step && SizeFromEnd(addend, 1) == p.y_row_step;
  if (keeps_size && (is_whole || is_row)) {
    p.addend_row_step = is_whole ? p.y_row_step : 0;
    p.addend_column_step = 1;
    return {launch, form, workspace_bytes};
  }
  const bool applies_relu = std::exchange(p.applies_last_relu, 0) != 0;
  Multiplication result(launch, form, workspace_bytes);
  result.late_sum_ = {{launch, kAdd, y.type},
                      Broadcasting(y.shape, {shape, addend}),
                      TakeWorkspace(workspace_bytes, ByteSize(y.type, shape)),
                      applies_relu};
  return result;
}

void Multiplication::Run(const Launch& launch, const ProductOperands& operands) const {
  if (!late_sum_) return Multiply(launch, operands);
  const LateSum& sum = *late_sum_;
  const gs_memory product = Advanced(launch.workspace(), sum.offset);
  Multiply(launch, {operands.a, operands.b, operands.bias, {}, product});
  sum.mapping.Run(launch, sum.walk, {product, operands.addend}, operands.y);
  if (!sum.applies_relu) return;
  const gs_shape& shape = launch.output(0).shape;
  sum.mapping.With(kMax, 0).Run(launch, Broadcasting(shape, {shape}), {operands.y}, operands.y);
}

void Multiplication::Multiply(const Launch& launch, const ProductOperands& operands) const {
  const auto& [a, b, bias, addend, y] = operands;
  const Sliding window = form_.window.value_or(Sliding{});
  const Product& p = form_.product;
  if (is_direct_) {
    return Queue(launch, program_, grid_,
                 {a, b, bias, addend, y, Argument::Of(p), Argument::Of(window)});
  }
  const gs_memory sums =
      join_ != nullptr ? Advanced(launch.workspace(), chunks_offset_) : gs_memory{};
  Queue(launch, program_, grid_,
        {a, b, bias, addend, y, sums, Argument::Of(p), Argument::Of(form_.matrices),
         Argument::Of(window)});
  if (join_ == nullptr) return;
  Queue(launch, join_, GridOfItems(size_t{form_.matrices.count} * p.rows * p.columns),
        {sums, bias, addend, y, Argument::Of(p), Argument::Of(form_.matrices)});
}

}  // namespace gs::gpu::general
