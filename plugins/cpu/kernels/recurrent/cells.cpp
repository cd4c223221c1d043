// The loops of cells.hpp, on each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/recurrent/cells.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <cmath>

#include "kernels/recurrent/cells.hpp"
#include "simd/dispatch.hpp"
#include "simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gs::cpu::HWY_NAMESPACE {
namespace {

using ops::GateFunction;
using Kind = GateFunction::Kind;

// The part of softplus that Relu leaves.
Floats SoftplusExcess(Floats x) {
  float lanes[kLanes];
  StoreFloats(Exp(hn::Neg(hn::Abs(x))), lanes);
  for (float& lane : lanes) lane = std::log1p(lane);
  return LoadFloats(lanes);
}

HWY_NOINLINE Floats ApplyUncommon(const GateFunction& function, Floats x) {
  const Floats alpha = Splat(function.alpha);
  const Floats beta = Splat(function.beta);
  const auto is_negative = hn::Lt(x, Splat(0));
  switch (function.kind) {
    case Kind::kAffine: return hn::MulAdd(x, alpha, beta);
    case Kind::kLeakyRelu: return hn::IfThenElse(is_negative, hn::Mul(x, alpha), x);
    case Kind::kThresholdedRelu: return hn::IfThenElseZero(hn::Gt(x, alpha), x);
    case Kind::kScaledTanh: return hn::Mul(alpha, Tanh(hn::Mul(beta, x)));
    case Kind::kHardSigmoid: return AtMost(Relu(hn::MulAdd(x, alpha, beta)), Splat(1));
    case Kind::kElu: return hn::IfThenElse(is_negative, hn::MulSub(alpha, Exp(x), alpha), x);
    case Kind::kSoftsign: return hn::Div(x, hn::Add(hn::Abs(x), Splat(1)));
    case Kind::kSoftplus: return hn::Add(Relu(x), SoftplusExcess(x));
    default: return Relu(x);
  }
}

HWY_INLINE Floats Apply(const GateFunction& function, Floats x) {
  if (function.kind == Kind::kSigmoid) return Sigmoid(x);
  return HWY_LIKELY(function.kind == Kind::kTanh) ? Tanh(x) : ApplyUncommon(function, x);
}

// One vector of a row's places, in each of its gates.
struct CellLanes {
  enum Function { kF, kG, kH };

  HWY_INLINE Floats Load(const float* from, size_t gate = 0) const {
    return LoadFirst(from + gate * form.width + first, lanes);
  }
  HWY_INLINE void Store(Floats values, float* to) const { StoreFirst(values, to + first, lanes); }
  HWY_INLINE Floats Sum(size_t gate) const {
    return hn::Add(Load(row.from_input, gate), Load(row.from_state, gate));
  }
  HWY_INLINE Floats Activate(Function function, Floats x) const {
    return Apply(form.functions[function], AtMost(AtLeast(x, Splat(-form.clip)), Splat(form.clip)));
  }

  const CellForm& form;
  const CellRow& row;
  size_t first;
  size_t lanes;
};

HWY_INLINE void RnnLanes(const CellLanes& at) {
  at.Store(at.Activate(CellLanes::kF, at.Sum(0)), at.row.h);
}

enum GruGate : size_t { kUpdate, kReset, kCandidate };

HWY_INLINE void GruResetLanes(const CellLanes& at) {
  at.Store(hn::Mul(at.Activate(CellLanes::kF, at.Sum(kReset)), at.Load(at.row.h)), at.row.c);
}

HWY_INLINE void GruLanes(const CellLanes& at) {
  Floats recalled = at.Load(at.row.from_state, kCandidate);
  if (at.form.resets_after) {
    if (at.form.candidate_bias != nullptr) {
      recalled = hn::Add(recalled, at.Load(at.form.candidate_bias));
    }
    recalled = hn::Mul(recalled, at.Activate(CellLanes::kF, at.Sum(kReset)));
  }
  const Floats candidate =
      at.Activate(CellLanes::kG, hn::Add(at.Load(at.row.from_input, kCandidate), recalled));
  const Floats kept = at.Activate(CellLanes::kF, at.Sum(kUpdate));
  at.Store(hn::MulAdd(kept, at.Load(at.row.h), hn::Mul(hn::Sub(Splat(1), kept), candidate)),
           at.row.h);
}

enum LstmGate : size_t { kInput, kOutput, kForget, kMemory };

HWY_INLINE Floats OpenGate(const CellLanes& at, LstmGate gate, Floats memory) {
  Floats sum = at.Sum(gate);
  if (at.form.peepholes != nullptr) sum = hn::MulAdd(at.Load(at.form.peepholes, gate), memory, sum);
  return at.Activate(CellLanes::kF, sum);
}

HWY_INLINE void LstmLanes(const CellLanes& at) {
  const Floats before = at.Load(at.row.c);
  const Floats taken = OpenGate(at, kInput, before);
  const Floats kept =
      at.form.couples_gates ? hn::Sub(Splat(1), taken) : OpenGate(at, kForget, before);
  const Floats memory =
      hn::MulAdd(kept, before, hn::Mul(taken, at.Activate(CellLanes::kG, at.Sum(kMemory))));
  at.Store(memory, at.row.c);
  at.Store(hn::Mul(OpenGate(at, kOutput, memory), Apply(at.form.functions[CellLanes::kH], memory)),
           at.row.h);
}

template <void (*kStepLanes)(const CellLanes&)>
void StepRow(const CellForm& form, const CellRow& row) {
  ForEachVector(form.width, [&](size_t first, size_t lanes)
                                GS_INLINE_LAMBDA { kStepLanes({form, row, first, lanes}); });
}

constexpr CellRoutines kCellRoutines = {StepRow<RnnLanes>, StepRow<GruResetLanes>,
                                        StepRow<GruLanes>, StepRow<LstmLanes>};

}  // namespace
}  // namespace gs::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gs::cpu {

const CellRoutines& CellRoutinesFor(InstructionSet set) { return *GS_DISPATCH(set, kCellRoutines); }

}  // namespace gs::cpu
#endif
