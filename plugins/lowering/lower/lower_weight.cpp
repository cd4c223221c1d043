#include "lower/lower_weight.hpp"

#include "runtime/state_kernels.hpp"
#include "runtime/weight_kernels.hpp"

namespace gs::lowering {
namespace {

Holder<ObtainWeightRegion> LowerRegion(LoweringGlobalData& global, WeightRegion& region) {
  Frames& frames = global.frames();
  const auto emit = [&] { return frames.Emit<ObtainWeightRegion>(std::ref(region)); };
  return global.GetOrCreateUniqueValueHolder(
      StrCat("weight region ", reinterpret_cast<uintptr_t>(&region)),
      [&] { return frames.ForNode(nullptr, [&] { return frames.OnInit(emit); }); });
}

HostResourceCenter& CenterFor(const LoweringGlobalData& global, const Value& value) {
  HostResourceCenter* center = global.GetHostResourceCenter();
  if (center == nullptr) {
    Fail(GS_INTERNAL, "'", value.name, "' is lowered without a host resource center");
  }
  return *center;
}

Holder<Tensor> LowerInPlace(LoweringGlobalData& global, const Value& value,
                            const ConstantPtr& elements) {
  Frames& frames = global.frames();
  return frames.OnInit(
      [&] { return frames.Emit<HoldConstant>(std::cref(value), elements).Output(); });
}

}  // namespace

Holder<Tensor> LowerWeight(LoweringGlobalData& global, const CompiledNode& node, size_t input) {
  const Weight& weight = *node.weights[input];
  const Value& value = node.input(input);
  if (weight.in_place || weight.deferred) return LowerInPlace(global, value, weight.in_place);

  Frames& frames = global.frames();
  const auto emit = [&] {
    global.CountLoadedWeight();
    return frames
        .Emit<LoadWeight>(LowerRegion(global, *weight.region), std::cref(node), input,
                          std::cref(global.devices()), global.GetStream())
        .Output();
  };
  return global.GetOrCreateUniqueValueHolder(
      StrCat("weight ", weight.key, ' ', value.type, value.shape),
      [&] { return frames.ForNode(node.node, [&] { return frames.OnInit(emit); }); });
}

Holder<Tensor> LowerConstant(LoweringGlobalData& global, const Value& value) {
  return LowerInPlace(global, value, CenterFor(global, value).ElementsOf(value));
}

Holder<Tensor> LowerState(LoweringGlobalData& global, const CompiledNode& node, size_t input) {
  const Value& value = node.input(input);
  Frames& frames = global.frames();
  const auto emit = [&] {
    return frames
        .Emit<ObtainState>(Frames::feeds(), std::ref(CenterFor(global, value).states()),
                           std::cref(value),
                           std::cref(global.devices().OfStream(node.node->stream)))
        .Output();
  };
  return frames.ForNode(node.node, [&] { return frames.OnInit(emit); });
}

}  // namespace gs::lowering
