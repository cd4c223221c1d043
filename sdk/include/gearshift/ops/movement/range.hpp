// Range.
#pragma once

#include <cmath>

#include "gearshift/ops/checks.hpp"

namespace gs::ops {

struct Range {
  enum Input : size_t { kStart, kLimit, kDelta };
  static constexpr uint64_t kValueInputs = Inputs({kStart, kLimit, kDelta});

  explicit Range(Attributes given) {
    RequireSupport(given.Int("stash_type", GS_FLOAT32) == GS_FLOAT32, "stash_type must be float32");
  }

  static void Check(Node node) { RequireArity(node, 3); }

  static void Infer(Node node) {
    const gs_tensor& start = TypedInput(node, kStart, kSignedNumbers);
    bool known = true;
    for (const size_t i : {kStart, kLimit, kDelta}) {
      InputLike(node, i, start);
      RequireOneElement(node, i);
      known = known && node.HasValue(i);
    }
    const auto length = LengthFunction(start.type);
    node.SetOutput(0, start.type, MakeShape({known ? length(node) : GS_UNKNOWN_SIZE}));
  }

 private:
  template <typename T>
  static int64_t RangeLength(Node node) {
    const T start = *Data<T>(node.input(kStart));
    const T limit = *Data<T>(node.input(kLimit));
    const T delta = *Data<T>(node.input(kDelta));
    Require(delta != 0, "delta is 0");
    if (delta > 0 ? limit <= start : limit >= start) return 0;

    double length = 0;  // Exact up to the limit below.
    if constexpr (std::is_integral_v<T>) {
      // Unsigned differences are exact where signed ones overflow.
      const auto distance = [](T a, T b) {
        return static_cast<uint64_t>(std::max(a, b)) - static_cast<uint64_t>(std::min(a, b));
      };
      const uint64_t steps = (distance(start, limit) - 1) / distance(0, delta);
      length = static_cast<double>(steps) + 1;
    } else {
      length = std::ceil((double{limit} - start) / delta);
    }
    Require(length <= static_cast<double>(kMaxTensorBytes), "the range from ", start, " to ", limit,
            " in steps of ", delta, " is too long");
    return static_cast<int64_t>(length);
  }

  using Length = int64_t (*)(Node);
  static Length LengthFunction(gs_type type) {
    switch (type) {
      case GS_FLOAT32: return RangeLength<float>;
      case GS_FLOAT64: return RangeLength<double>;
      case GS_FLOAT16:  // These two are widened at load, and measured in float32.
      case GS_BFLOAT16: return [](Node) -> int64_t { return GS_UNKNOWN_SIZE; };
      case GS_INT16: return RangeLength<int16_t>;
      case GS_INT32: return RangeLength<int32_t>;
      case GS_INT64: return RangeLength<int64_t>;
      default: Fail(GS_UNSUPPORTED, "a range of ", TypeName(type), " is not supported");
    }
  }
};

}  // namespace gs::ops
