// gearshift.RotaryHeads.
#include "gearshift/ops/attention/rotary_heads.hpp"

#include "operators/operator.hpp"

namespace gs::gpu {
namespace {

class RotaryHeadsKernel {
 public:
  explicit RotaryHeadsKernel(Node node) : op_(node) {}

  Program* Prepare(const Launch& launch, size_t& /*workspace_bytes*/) const {
    RequireSupport(launch.input(kX).shape.sizes[1] <= INT32_MAX, "a token's heads are too large");
    return ProgramFor(launch, {"decoder/rotary.cl", "RotateHeads", kGroupHeads * kSubgroupSize});
  }

  void Run(const Launch& launch, Program* program) const {
    const auto length = [&](size_t input) {
      return static_cast<uint32_t>(launch.HasInput(input) ? ElementCount(launch.input(input).shape)
                                                          : 0);
    };
    const Rotary rotary{.heads = static_cast<uint32_t>(op_.heads),
                        .kv_heads = static_cast<uint32_t>(op_.kv_heads),
                        .all_heads = static_cast<uint32_t>(op_.AllHeads(launch)),
                        .size = static_cast<uint32_t>(op_.HeadSize(launch)),
                        .pairs = length(kFrequencies),
                        .is_interleaved = op_.is_interleaved ? 1U : 0U,
                        .query_norm_length = length(kQueryNorm),
                        .key_norm_length = length(kKeyNorm),
                        .magnitude = op_.magnitude,
                        .epsilon = op_.epsilon,
                        .clip = op_.clip};
    Queue(
        launch, program, {length(kPositions), DivideUp(rotary.all_heads, kGroupHeads)},
        {launch.input(kX), launch.input(kPositions), launch.input(kFrequencies),
         OptionalInput(launch, kQueryNorm), OptionalInput(launch, kKeyNorm), launch.output(kQuery),
         launch.output(kKey), OptionalOutput(launch, kValue), Argument::Of(rotary)});
  }

 private:
  using enum ops::RotaryHeads::Input;
  using enum ops::RotaryHeads::Output;
  static constexpr size_t kGroupHeads = 4;

  // As in rotary.cl.
  struct Rotary {
    uint32_t heads;
    uint32_t kv_heads;
    uint32_t all_heads;
    uint32_t size;
    uint32_t pairs;
    uint32_t is_interleaved;
    uint32_t query_norm_length;
    uint32_t key_norm_length;
    float magnitude;
    float epsilon;
    float clip;
  };

  ops::RotaryHeads op_;
};

const Family kRotaryHeads([](Kernels& kernels) {
  kernels.Add<RotaryHeadsKernel>("gearshift", {"RotaryHeads"});
});

}  // namespace
}  // namespace gs::gpu
