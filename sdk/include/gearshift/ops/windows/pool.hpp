// The pools, in either layout.
#pragma once

#include "gearshift/ops/checks.hpp"
#include "gearshift/ops/windows/window_rule.hpp"

namespace gs::ops {

// A global one is a window as large as the image.
struct Pool {
  enum Output : size_t { kIndices = 1 };  // MaxPool's alone.
  enum class Kind : uint8_t { kMax, kAverage, kNorm };

  explicit Pool(Attributes given)
      : layout(given),
        kind(KindOf(given.op())),
        is_global(given.op().find("Global") != std::string_view::npos),
        has_indices(given.op() == "MaxPool") {
    if (kind == Kind::kNorm) p = given.Int("p", p);
    if (is_global) return;
    window = WindowRule(given, {.requires_kernel = true,
                                .dilations = given.op() != "QLinearAveragePool",
                                .ceil_mode = true});
    if (kind == Kind::kMax && !given.is_microsoft()) column_major = given.Flag("storage_order");
    if (kind == Kind::kAverage) counts_padding = given.Flag("count_include_pad");
  }

  void Check(Node node) const {
    RequireArity(node, 1, 0, has_indices ? 2 : 1);
    Require(p > 0, "p must be positive");
  }

  void Infer(Node node) const {
    const gs_tensor& x =
        TypedInput(node, 0, kind == Kind::kMax && !is_global ? kComparable : kFloats);
    const gs_shape y = Pooled(x.shape);
    node.SetOutput(0, x.type, y);
    node.SetOutput(kIndices, GS_INT64, y);
  }

  gs_shape Pooled(const gs_shape& x) const {
    gs_shape extent = layout.Extent(x);
    if (is_global) {
      std::fill_n(extent.sizes, extent.rank, 1);
    } else {
      extent = window.Over(extent, window.kernel()).Sizes(&WindowAxis::places);
    }
    return layout.Shape(x.sizes[0], layout.Channels(x), extent);
  }

  ImageLayout layout;
  WindowRule window;
  Kind kind;
  bool is_global;
  bool has_indices;
  bool column_major = false;  // The order in which the indices count the spatial axes.
  bool counts_padding = false;
  int64_t p = 2;

 private:
  static constexpr TypeSet kComparable{kFloats.bits | kByteTypes.bits,
                                       "a floating-point type, int8 or uint8"};

  static Kind KindOf(std::string_view op) {
    if (op.ends_with("MaxPool")) return Kind::kMax;
    return op.ends_with("LpPool") ? Kind::kNorm : Kind::kAverage;
  }
};

// QLinearAveragePool and QLinearGlobalAveragePool, of com.microsoft.
struct QuantisedPool : Pool {
  enum Input : size_t { kX, kXScale, kXZero, kYScale, kYZero };

  using Pool::Pool;

  static void Check(Node node) {
    RequireArity(node, 2, 3);
    Require(node.HasInput(kYScale), "the output's scale is missing");
  }

  void Infer(Node node) const {
    const gs_tensor& x = TypedInput(node, kX, kByteTypes);
    for (const size_t scale : {kXScale, kYScale}) TypedInput(node, scale, kOnlyFloat32);
    for (const size_t input : {kXScale, kXZero, kYScale, kYZero}) {
      if (!node.HasInput(input)) continue;
      RequireOneElement(node, input);
      if (input == kXZero || input == kYZero) InputLike(node, input, x);
    }
    node.SetOutput(0, x.type, Pooled(x.shape));
  }
};

}  // namespace gs::ops
