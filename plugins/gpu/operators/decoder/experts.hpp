// gearshift.BlockMoE and com.microsoft.MoE on the device. Their inputs have the same numbers. The
// host never learns what was chosen, so nothing waits.
#pragma once

#include "gearshift/ops/moe/block_moe.hpp"
#include "operators/decoder/tiled_product.hpp"

namespace gs::gpu {

class Experts {
 public:
  struct Plan {
    size_t tokens;
    Batching batching;
    TiledProduct up;
    TiledProduct down;
    Program* route;
    Program* merge;  // Null if each choice is a batch of its own.
    Program* mix;

    // Offsets in the workspace.
    size_t singles = 0;
    size_t weights = 0;
    size_t batches = 0;
    size_t middle = 0;
    size_t results = 0;
  };

  // The experts that are on the device.
  struct Held {
    gs_memory up;  // Tiled matrices, one after the other.
    gs_memory down;
    // int32 [experts]: each one's place among those. A choice of one with -1 is routed and counted,
    // but adds nothing. Null if all are held, in order.
    gs_memory slots;
  };

  explicit Experts(Node node);

  size_t count() const { return count_; }
  // Of one expert, for the input kUp or kDown.
  const TiledMatrix& MatrixOf(size_t input) const {
    return input == ops::BlockMoe::kUp ? up_.matrix : down_.matrix;
  }

  Plan Prepare(const Launch& launch, size_t& workspace_bytes) const;
  void Run(const Launch& launch, const Plan& plan, const Held& held) const;

 private:
  // As in routing.cl.
  struct Router {
    uint32_t experts;
    uint32_t k;
    uint32_t is_sigmoid;
    uint32_t normalizes;
    uint32_t tie_mask;
    uint32_t groups;
    uint32_t kept_groups;
    float scale;
    float least_sum;
  };

  struct Form;
  Experts(Node node, const Form& form);
  Batching BatchingFor(const Limits& limits, size_t tokens) const;

  size_t count_;
  Router router_;
  TiledLayer up_;
  TiledLayer down_;
};

// With every expert on the device.
class MoeKernel : public Experts {
 public:
  MoeKernel(Node node, gs_device* device);

  void DescribeWeight(const Launch& launch, size_t input, gs_weight_form& form) const;
  void PackWeight(const Launch& launch, size_t input, gs_memory target) const;
  void Run(const Launch& launch, const Plan& plan) const;
};

}  // namespace gs::gpu
