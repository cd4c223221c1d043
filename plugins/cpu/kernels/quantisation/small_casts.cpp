// Cast and CastLike from and to the types of 8, 4 and 2 bits.
#include "gearshift/ops/elementwise/cast.hpp"
#include "kernels/elements.hpp"
#include "kernels/kernels.hpp"
#include "kernels/quantisation/code_loops.hpp"
#include "kernels/quantisation/small_values.hpp"

namespace gs::cpu::general {
namespace {

constexpr size_t kCastRun = 512;

// A float8e8m0, which has no sign.
uint8_t PowerOfTwoCode(float value, ops::CastRounding rounding) {
  const float size = std::abs(value);
  const bool is_outside = size < 0x1p-127F || size > 0x1p127F;
  if (std::isnan(value) || (is_outside && !rounding.saturates)) return UINT8_MAX;
  // A float64 holds even the smallest as a normal number.
  const auto bits = std::bit_cast<uint64_t>(double{std::clamp(size, 0x1p-127F, 0x1p127F)});
  constexpr uint64_t kStep = uint64_t{1} << 52;
  constexpr std::array<uint64_t, 3> kByMode = {kStep - 1, 0, kStep / 2};
  return static_cast<uint8_t>((bits + kByMode[static_cast<size_t>(rounding.mode)]) / kStep -
                              (1023 - 127));
}

bool IsWhole(gs_type type) {
  return !Contains(ops::kFloats, type) && !Contains(ops::kSmallFloats, type);
}

class SmallCastKernel {
 public:
  // What each byte of a small input becomes.
  struct Plan {
    alignas(uint64_t) std::array<std::byte, 256 * sizeof(uint64_t)> table;
  };

  SmallCastKernel(Node node, gs_device* device)
      : set_(Device::From(device).instruction_set()),
        rounding_(node),
        from_(node.input(0).type),
        to_(node.output(0).type) {
    RequireSupport(IsSmallType(from_) || IsSmallType(to_), "neither type has fewer than 16 bits");
  }

  Plan Prepare(const Launch& /*launch*/, size_t& /*workspace_bytes*/) const {
    Plan plan{};
    if (!IsSmallType(from_)) return plan;
    const ByteValues& values = ValuesOfSmallType(from_);
    if (!IsWhole(from_)) {
      ConvertRun(GS_FLOAT32, values.data(), plan.table.data(), values.size());
      return plan;
    }
    std::array<int32_t, 256> wholes;  // Unlike floats, they wrap around.
    ConvertElements(GS_FLOAT32, values.data(), GS_INT32, wholes.data(), wholes.size());
    ConvertRun(GS_INT32, wholes.data(), plan.table.data(), wholes.size());
    return plan;
  }

  void Run(const Launch& launch, const Plan& plan) const {
    const auto* x = Data<const std::byte>(launch.input(0));
    auto* y = Data<std::byte>(launch.output(0));
    const auto convert = [&](size_t begin, size_t end) {
      if (IsSmallType(from_)) return LookUp(plan, x, y, {begin, end});
      for (size_t first = begin; first < end; first += kCastRun) {
        ConvertRun(from_, x + first * ElementBytes(from_), y + first,
                   std::min(kCastRun, end - first));
      }
    };
    Device::From(launch.device())
        .ParallelRanges(ElementCount(launch.input(0).shape), kGrain, convert);
  }

 private:
  void LookUp(const Plan& plan, const std::byte* x, std::byte* y, Interval range) const {
    WithElementBits(to_, [=, table = plan.table.data()]<typename Bits>(Bits) {
      for (size_t i = range.begin; i < range.end; ++i) {
        std::memcpy(y + i * sizeof(Bits), table + std::to_integer<size_t>(x[i]) * sizeof(Bits),
                    sizeof(Bits));
      }
    });
  }

  // Up to kCastRun elements of a type that is not small.
  void ConvertRun(gs_type from, const void* x, void* y, size_t count) const {
    if (!IsSmallType(to_)) return ConvertElements(from, x, to_, y, count);
    const std::span codes(static_cast<uint8_t*>(y), count);
    if (IsWhole(from) && IsWhole(to_)) {
      ConvertElements(from, x, GS_UINT8, y, count);
      for (uint8_t& code : codes) code &= (1U << BitsOf(to_)) - 1;
      return;
    }
    std::array<float, kCastRun> floats;
    if (from != GS_FLOAT32) ConvertElements(from, x, GS_FLOAT32, floats.data(), count);
    const std::span values(from == GS_FLOAT32 ? static_cast<const float*>(x) : floats.data(),
                           count);
    if (IsWhole(to_)) return CodeLoopsFor(set_).wrap(values, to_, codes.data());
    if (to_ == GS_FLOAT8E8M0) {
      for (size_t i = 0; i < count; ++i) codes[i] = PowerOfTwoCode(values[i], rounding_);
      return;
    }
    constexpr float kOne = 1;
    constexpr float kZero = 0;
    CodeLoopsFor(set_).quantise_to_floats(values, {&kOne, &kZero, true}, to_, rounding_.saturates,
                                          codes.data());
  }

  InstructionSet set_;
  ops::CastRounding rounding_;
  gs_type from_;
  gs_type to_;
};

}  // namespace

void AddSmallCastKernels(OperatorSet& set) {
  for (const char* op : {"Cast", "CastLike"}) set.AddKernel<SmallCastKernel>("cpu", "", op);
}

}  // namespace gs::cpu::general
