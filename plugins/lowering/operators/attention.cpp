#include "gearshift/ops/attention/fused.hpp"
#include "gearshift/ops/attention/group_query.hpp"
#include "gearshift/ops/attention/multi_head.hpp"
#include "gearshift/ops/attention/packed.hpp"
#include "gearshift/ops/attention/paged.hpp"
#include "gearshift/ops/attention/recurrent.hpp"
#include "gearshift/ops/attention/rotary.hpp"
#include "gearshift/ops/attention/rotary_heads.hpp"
#include "gearshift/ops/attention/standard.hpp"
#include "operators/families.hpp"

namespace gs::lowering {

void AddAttentionOperators(OperatorSet& set) {
  using namespace ops;
  Define<FusedAttention>(set, kFused, {"Attention"});
  Define<PagedAttention>(set, kFused, {"PagedAttention"});
  Define<PackedAttention>(set, kFused, {"PackedAttention"});
  Define<PackedPool>(set, kFused, {"PackedPool"});
  Define<Attention>(set, kOnnx, {"Attention"}, 23);
  Define<GroupQueryAttention>(set, kMicrosoft, {"GroupQueryAttention"});
  Define<MultiHeadAttention>(set, kMicrosoft, {"MultiHeadAttention"});
  Define<ProjectingAttention>(set, kMicrosoft, {"Attention"});

  Define<RotaryEmbedding>(set, kOnnx, {"RotaryEmbedding"}, 23);
  Define<RotaryEmbedding>(set, kMicrosoft, {"RotaryEmbedding"});
  Define<FusedRotary>(set, kFused, {"Rotary"});
  Define<RotaryHeads>(set, kFused, {"RotaryHeads"});

  Define<LinearAttention>(set, kOnnx, {"LinearAttention"}, 27);
  Define<LinearAttention>(set, kMicrosoft, {"LinearAttention"});
  Define<CausalConvWithState>(set, kOnnx, {"CausalConvWithState"}, 27);
  Define<CausalConvWithState>(set, kMicrosoft, {"CausalConvWithState"});
}

}  // namespace gs::lowering
