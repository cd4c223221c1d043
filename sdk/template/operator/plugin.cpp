// A plugin that adds one operator, org.example's SoftClip(x) = limit * tanh(x / limit).
// Choose a domain of your own in place of org.example, here and in make_case.py.
#include <cmath>

#include "gearshift/cpp/cpu.hpp"
#include "gearshift/cpp/operator.hpp"
#include "gearshift/cpp/plugin.hpp"

namespace {

struct SoftClipShape {
  void Infer(gs::Node node) const { node.SetOutput(0, node.input(0).type, node.input(0).shape); }
};

class SoftClipKernel {
 public:
  // Runs once, at load. UNSUPPORTED leaves the node to another kernel.
  explicit SoftClipKernel(gs::Node node) : limit_(node.Float("limit", 1)) {
    gs::RequireSupport(node.input(0).type == GS_FLOAT32, "SoftClip takes only float32");
    gs::Require(limit_ > 0, "the limit must be above 0");
  }

  void Run(const gs::Launch& launch) const {
    const auto x = gs::Elements<const float>(launch.input(0));
    const auto y = gs::Elements<float>(launch.output(0));
    gs::ForEachRange(launch, x.size(), kElementsPerTurn, [&](size_t begin, size_t end) {
      for (size_t i = begin; i < end; ++i) y[i] = limit_ * std::tanh(x[i] / limit_);
    });
  }

 private:
  static constexpr size_t kElementsPerTurn = 1024;  // Enough to be worth another thread.

  float limit_;
};

void AddSoftClip(gs::OperatorSet& set) {
  set.AddOperator<SoftClipShape>("org.example", "SoftClip");
  set.AddKernel<SoftClipKernel>("cpu", "org.example", "SoftClip");
}

}  // namespace

GS_PLUGIN({"operators.soft_clip", GS_OPERATORS_ID, &gs::OperatorTable<AddSoftClip>()})
