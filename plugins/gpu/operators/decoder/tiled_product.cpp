#include "operators/decoder/tiled_product.hpp"

#include <algorithm>
#include <bit>

namespace gs::gpu {
namespace {

constexpr size_t kSlices = 8;  // As in layer.cl.
constexpr size_t kJoinGroupSize = 256;
// What a product asks for while the kernels before it end. It is a third of the last cache of the
// first devices on which kernels overlap.
constexpr size_t kPrefetchedBytes = size_t{16} << 20;

size_t SharesOf(const Limits& limits) { return limits.is_cuda() ? 1 : 4; }

}  // namespace

// The macros of product.cl. No choice among them changes a bit of the result.
struct TiledProduct::Geometry {
  Geometry(const Limits& limits, const TiledMatrix& matrix, size_t token_count)
      : tokens(BatchSizeFor(limits, matrix, token_count)) {
    const size_t words = matrix.Bits();  // The registers that one step of one tile takes.
    if (tokens <= 4) {
      side_by_side = subgroups = kSlices;
      ahead = std::clamp<size_t>(32 / words, 1, tokens == 1 ? 4 : 2);
      groups_per_unit = tokens == 1 && matrix.format().type == BlockType::kBf16 ? 3 : 2;
    } else {
      // A weight is used by few tokens, and memory is the limit; or by many, and arithmetic is.
      subgroups = token_count <= 32 ? 4 : 8;
      tiles = words <= 16 ? 2 : 1;
      // Codes of 2 bits have a scale and an offset for each fragment, which fill the registers.
      const bool has_spare_registers = words > 2 || tokens < 32;
      ahead = token_count <= 32 && limits.is_cuda() && has_spare_registers ? 2 : 1;
      local_totals = tokens * tiles >= 64;
    }
  }

  size_t RowGroups(const TiledMatrix& matrix) const {
    return DivideUp(matrix.tiles(), subgroups / side_by_side * tiles);
  }

  size_t tokens;
  size_t subgroups;
  size_t side_by_side = 1;
  size_t tiles = 1;
  size_t ahead = 1;
  size_t groups_per_unit = 1;
  bool local_totals = false;
};

size_t TiledProduct::BatchSizeFor(const Limits& limits, const TiledMatrix& matrix, size_t tokens) {
  if (tokens <= 1) return 1;
  if (!limits.is_cuda()) return 8;
  const size_t totals_bytes = size_t{64} * 256 * sizeof(float);
  const bool has_room = limits.local_bytes + totals_bytes <= limits.dynamic_local_bytes;
  // Scales take the registers that more tokens would need.
  const size_t most = has_room && !matrix.format().is_quantised() ? 64 : 32;
  return std::clamp<size_t>(std::bit_ceil(tokens), 4, most);
}

TiledProduct::Layer::Layer(const TiledLayer& layer)
    : rows(static_cast<uint32_t>(layer.matrix.rows())),
      depth(static_cast<uint32_t>(layer.matrix.depth())),
      tile_bytes(static_cast<uint32_t>(layer.matrix.TileBytes())),
      is_gated(layer.matrix.is_gated() || layer.activation == TiledLayer::Activation::kSwiglu ? 1
                                                                                              : 0),
      biases_alternate(layer.matrix.is_gated() ? 0 : is_gated),
      activation(static_cast<uint32_t>(layer.activation) + (layer.swiglu.limits_swish ? 1 : 0)),
      scale(layer.scale),
      alpha(layer.swiglu.alpha),
      beta(layer.swiglu.beta),
      limit(layer.swiglu.limit) {}

TiledProduct::TiledProduct(const Launch& launch, const TiledLayer& layer, size_t tokens,
                           size_t& workspace_bytes)
    : layer_(layer), tokens_(tokens) {
  const Limits& limits = LimitsOf(launch);
  const Geometry geometry(limits, layer.matrix, tokens);
  grid_ = {DivideUp(tokens, geometry.tokens), geometry.RowGroups(layer.matrix)};
  if (geometry.side_by_side == 1 && grid_.x * grid_.y < limits.compute_units &&
      layer.matrix.steps() >= kSlices) {
    grid_.z = kSlices;
    join_ = ProgramFor(launch, {"decoder/join_slices.cl", "JoinSlices", kJoinGroupSize});
    workspace_bytes = SharesOf(limits) * kSlices * tokens * layer_.rows * sizeof(float);
  }
  Build(launch, layer.matrix, geometry);
}

TiledProduct::TiledProduct(const Launch& launch, const TiledLayer& layer, const Batching& batching)
    : layer_(layer) {
  const Geometry geometry(LimitsOf(launch), layer.matrix, batching.size);
  grid_ = {batching.count, geometry.RowGroups(layer.matrix)};
  Build(launch, layer.matrix, geometry);
}

void TiledProduct::Build(const Launch& launch, const TiledMatrix& matrix,
                         const Geometry& geometry) {
  Recipe recipe{"decoder/product.cl", "Product", geometry.subgroups * kSubgroupSize,
                matrix.Constants()};
  recipe.constants.insert(recipe.constants.end(), {{"TOKENS", geometry.tokens},
                                                   {"TILES", geometry.tiles},
                                                   {"SIDE_BY_SIDE", geometry.side_by_side},
                                                   {"AHEAD", geometry.ahead},
                                                   {"LOCAL_TOTALS", geometry.local_totals},
                                                   {"WHOLE_QUADS", matrix.depth() % 4 == 0}});
  recipe.min_groups_per_unit = geometry.groups_per_unit;
  if (geometry.local_totals) {
    const size_t rows = geometry.subgroups * geometry.tiles * TiledMatrix::kTileRows;
    recipe.dynamic_local_bytes = geometry.tokens * rows * sizeof(float);
  }
  product_ = ProgramFor(launch, recipe);
  const size_t streams = grid_.x * grid_.y * grid_.z * geometry.subgroups * geometry.tiles;
  prefetched_steps_ = kPrefetchedBytes / streams / matrix.StepBytes();
}

void TiledProduct::Run(const Launch& launch, const Operands& operands,
                       const Routing& routing) const {
  const gs_memory parts = join_ != nullptr ? launch.workspace() : gs_memory{};
  Queue(launch, product_, grid_,
        {operands.x, operands.weights, operands.bias, operands.residual, operands.y, parts,
         routing.batches, Argument::Of(layer_), tokens_, routing.repeats, routing.is_settled,
         prefetched_steps_});
  if (join_ == nullptr) return;
  Queue(launch, join_, {DivideUp(layer_.rows >> layer_.is_gated, kJoinGroupSize), tokens_},
        {parts, operands.bias, operands.residual, operands.y, Argument::Of(layer_)});
}

}  // namespace gs::gpu
