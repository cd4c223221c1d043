// Products with tiled matrices: which geometry of kernels/decoder/product.cl suits a count of
// tokens.
#pragma once

#include "gearshift/ops/moe/activation.hpp"
#include "operators/decoder/tiled_matrix.hpp"

namespace gs::gpu {

// scale * activation(x * transposed matrix + bias), times the other half if the matrix is gated.
// With kSwiglu and a matrix that is not, its rows alternate between the gate and the rest.
struct TiledLayer {
  enum class Activation : uint8_t { kNone, kRelu, kGelu, kGeluTanh, kSilu, kTanh, kSwiglu };

  TiledMatrix matrix;
  Activation activation = Activation::kNone;
  float scale = 1;
  ops::Swiglu swiglu{};
};

// Choices of experts, gathered so that a work-group has up to `size` of one expert.
struct Batching {
  size_t size;
  size_t count;  // At most; the rest are empty.
};

class TiledProduct {
 public:
  struct Operands {
    gs_memory x;
    gs_memory weights;
    gs_memory bias;  // This and the residual may be null.
    gs_memory residual;
    gs_memory y;
  };

  struct Routing {
    gs_memory batches;
    size_t repeats;   // How many neighbouring choices one row of x serves.
    bool is_settled;  // Another product has run since the batches were written.
  };

  // How many choices a batch should hold, if an expert expects this many.
  static size_t BatchSizeFor(const Limits& limits, const TiledMatrix& matrix, size_t tokens);

  // Of one matrix. It may need the start of the node's workspace.
  TiledProduct(const Launch& launch, const TiledLayer& layer, size_t tokens,
               size_t& workspace_bytes);
  // Of each batch's expert.
  TiledProduct(const Launch& launch, const TiledLayer& layer, const Batching& batching);

  void Run(const Launch& launch, const Operands& operands,
           const Routing& routing = {{}, 1, false}) const;

 private:
  // As in layer.cl.
  struct Layer {
    explicit Layer(const TiledLayer& layer);

    uint32_t rows;
    uint32_t depth;
    uint32_t tile_bytes;
    uint32_t is_gated;
    uint32_t biases_alternate;
    uint32_t activation;
    float scale;
    float alpha;
    float beta;
    float limit;
  };

  struct Geometry;
  void Build(const Launch& launch, const TiledMatrix& matrix, const Geometry& geometry);

  Layer layer_;
  size_t tokens_ = 0;
  Grid grid_;
  size_t prefetched_steps_ = 0;
  Program* product_ = nullptr;
  Program* join_ = nullptr;  // Only if the slices go to different work-groups.
};

}  // namespace gs::gpu
