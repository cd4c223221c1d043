// gearshift.TopCandidates. Each round keeps the best of each chunk, until a row has one chunk.
#include "gearshift/ops/reductions/candidates.hpp"

#include "operators/operator.hpp"

namespace gs::gpu {
namespace {

class TopCandidatesKernel {
 public:
  explicit TopCandidatesKernel(Node node)
      : op_(node), length_(static_cast<size_t>(node.input(0).shape.sizes[1])) {
    RequireSupport(length_ <= kChunk * UINT16_MAX, "a row has ", length_, " logits");
  }

  // The rounds take turns in the two halves of the workspace.
  Program* Prepare(const Launch& launch, size_t& workspace_bytes) const {
    workspace_bytes = 2 * (KeyBytes(launch) + SumBytes(launch));
    return ProgramFor(launch, {"decoder/candidates.cl", "KeepBest", kGroupSize});
  }

  void Run(const Launch& launch, Program* program) const {
    gs_memory keys{};
    gs_memory sums{};
    for (size_t round = 0, items = length_;; ++round) {
      const size_t chunks = DivideUp(items, kChunk);
      const gs_memory kept_keys =
          Advanced(launch.workspace(), round % 2 * (KeyBytes(launch) + SumBytes(launch)));
      const gs_memory kept_sums = Advanced(kept_keys, KeyBytes(launch));
      Queue(launch, program, {Rows(launch), chunks},
            {launch.input(0), keys, sums, chunks > 1 ? kept_keys : gs_memory{}, kept_sums,
             launch.output(kIds), launch.output(kLogits), launch.output(kLogSum), length_,
             std::min(length_, static_cast<size_t>(op_.limit)), items, op_.count});
      if (chunks == 1) return;
      keys = kept_keys;
      sums = kept_sums;
      items = chunks * static_cast<size_t>(op_.count);
    }
  }

 private:
  using enum ops::TopCandidates::Output;
  static constexpr size_t kGroupSize = 256;
  static constexpr size_t kChunk = 16 * kGroupSize;

  static size_t Rows(const Launch& launch) { return ElementCount(launch.input(0).shape, 0, 1); }
  size_t SumBytes(const Launch& launch) const {
    return Rows(launch) * DivideUp(length_, kChunk) * 2 * sizeof(float);
  }
  size_t KeyBytes(const Launch& launch) const {
    return SumBytes(launch) * static_cast<size_t>(op_.count);
  }

  ops::TopCandidates op_;
  size_t length_;
};

const Family kTopCandidates([](Kernels& kernels) {
  kernels.Add<TopCandidatesKernel>("gearshift", {"TopCandidates"});
});

}  // namespace
}  // namespace gs::gpu
