// The backend's three kernels. Whatever a constructor declines is left to the CPU. The
// headers of gearshift/ops name each operator's inputs, and read its attributes. Each Run only
// queues its work, so all three can be replayed.
#include <array>
#include <cstring>
#include <vector>

#include "device.hpp"
#include "gearshift/ops/movement/gather.hpp"
#include "gearshift/ops/products/linear.hpp"

namespace accelerator {
namespace {

// Rows of a table. Only the device sees the indices, so a bad one fails after the launch.
struct Gather {
  static constexpr uint64_t kFlags = GS_KERNEL_REPLAYABLE;
  using enum gs::ops::Gather::Input;

  explicit Gather(gs::Node node) {
    gs::RequireSupport(node.input(kData).type == GS_FLOAT32 &&
                           node.input(kIndices).type == GS_INT64 && gs::ops::Gather(node).axis == 0,
                       "the backend gathers only float32 rows, by int64 indices");
  }

  void Run(const gs::Launch& launch) const {
    const auto* table = OnDevice<const float>(launch.input(kData).memory);
    const auto* indices = OnDevice<const int64_t>(launch.input(kIndices).memory);
    auto* y = OnDevice<float>(launch.output(0).memory);
    const int64_t rows = launch.input(kData).shape.sizes[0];
    const size_t width = gs::ElementCount(launch.input(kData).shape, 1);
    const size_t count = gs::ElementCount(launch.input(kIndices).shape);
    Queue(launch, [=] {
      for (size_t i = 0; i < count; ++i) {
        const int64_t row = indices[i] < 0 ? indices[i] + rows : indices[i];
        gs::Require(row >= 0 && row < rows, "index ", indices[i], " is outside ", rows, " rows");
        std::memcpy(y + i * width, table + row * width, width * sizeof(float));
      }
    });
  }
};

// Prepare works out the broadcast once for each set of shapes.
struct Add {
  static constexpr uint64_t kFlags = GS_KERNEL_REPLAYABLE;
  static constexpr size_t kRank = 3;
  using Axes = std::array<size_t, kRank>;  // The last axis comes first.
  struct Plan {
    Axes sizes, a_strides, b_strides;
  };

  explicit Add(gs::Node node) {
    gs::RequireSupport(node.output(0).type == GS_FLOAT32 && node.output(0).shape.rank <= kRank,
                       "the backend adds only float32, with up to ", kRank, " axes");
  }

  static Axes SizesOf(const gs_tensor& tensor) {
    Axes sizes{};
    for (size_t i = 0; i < kRank; ++i) sizes[i] = gs::SizeFromEnd(tensor.shape, i + 1);
    return sizes;
  }

  static Axes StridesOf(const gs_tensor& tensor) {
    const auto [columns, rows, planes] = SizesOf(tensor);
    return {columns == 1 ? 0U : 1U, rows == 1 ? 0 : columns, planes == 1 ? 0 : columns * rows};
  }

  Plan Prepare(const gs::Launch& launch, size_t& /*workspace_bytes*/) const {
    return {SizesOf(launch.output(0)), StridesOf(launch.input(0)), StridesOf(launch.input(1))};
  }

  void Run(const gs::Launch& launch, const Plan& plan) const {
    const auto* a = OnDevice<const float>(launch.input(0).memory);
    const auto* b = OnDevice<const float>(launch.input(1).memory);
    auto* y = OnDevice<float>(launch.output(0).memory);
    Queue(launch, [=] {
      const auto [columns, rows, planes] = plan.sizes;
      for (size_t row = 0; row < planes * rows; ++row) {
        const auto start = [&](const Axes& strides) {
          return row / rows * strides[2] + row % rows * strides[1];
        };
        const float* a_row = a + start(plan.a_strides);
        const float* b_row = b + start(plan.b_strides);
        for (size_t i = 0; i < columns; ++i) {
          y[row * columns + i] = a_row[i * plan.a_strides[0]] + b_row[i * plan.b_strides[0]];
        }
      }
    });
  }
};

// x * weight + bias. The weight is packed into panels of columns, which two streams can share out.
class Linear {
 public:
  static constexpr uint64_t kFlags = uint64_t{GS_KERNEL_DIVISIBLE} | GS_KERNEL_REPLAYABLE;

  explicit Linear(gs::Node node)
      : transposed_(gs::ops::Linear(node).transposes_weight),
        depth_(node.input(kLinearWeight).shape.sizes[transposed_ ? 1 : 0]),
        columns_(node.input(kLinearWeight).shape.sizes[transposed_ ? 0 : 1]) {
    gs::RequireSupport(node.input(kLinearX).type == GS_FLOAT32 && node.IsConstant(kLinearWeight) &&
                           depth_ > 0 && columns_ > 0 && depth_ * columns_ <= kMaxWeights,
                       "the backend takes only constant float32 weights, up to ", kMaxWeights);
    gs::RequireSupport(gs::ops::Linear(node).activation == gs::ops::LinearActivation::kNone &&
                           !node.HasInput(kLinearResidual),
                       "the backend has neither activations nor residuals");
  }

  void DescribeWeight(const gs::Launch& /*launch*/, size_t input, gs_weight_form& form) const {
    if (input != kLinearWeight) return;
    std::string_view(transposed_ ? "panels_of_rows" : "panels").copy(form.layout, 63);
    form.packed_bytes = PanelCount() * depth_ * sizeof(PanelRow);
  }

  void PackWeight(const gs::Launch& launch, size_t /*input*/, gs_memory target) const {
    const auto* weight =
        gs::Data<const std::byte>(launch.input(kLinearWeight));  // It may be unaligned.
    std::vector<PanelRow> packed(PanelCount() * depth_);
    for (size_t k = 0; k < depth_; ++k) {
      for (size_t n = 0; n < columns_; ++n) {
        const size_t from = transposed_ ? n * depth_ + k : k * columns_ + n;
        std::memcpy(&packed[n / kPanel * depth_ + k][n % kPanel], weight + from * sizeof(float),
                    sizeof(float));
      }
    }
    const size_t bytes = packed.size() * sizeof(PanelRow);
    gs::Check(kBackend.upload(launch.stream(), packed.data(), bytes, target));
    gs::Check(kBackend.synchronize(launch.stream()));
  }

  void Run(const gs::Launch& launch) const {
    const Operands operands = {
        .x = OnDevice<const float>(launch.input(kLinearX).memory),
        .panels = OnDevice<const PanelRow>(launch.input(kLinearWeight).memory),
        .bias = launch.HasInput(kLinearBias)
                    ? OnDevice<const float>(launch.input(kLinearBias).memory)
                    : nullptr,
        .y = OnDevice<float>(launch.output(0).memory),
        .rows = gs::ElementCount(launch.output(0).shape) / columns_};
    Queue(launch, [*this, operands, first = launch.part(), step = launch.part_count()] {
      for (size_t panel = first; panel < PanelCount(); panel += step) Multiply(operands, panel);
    });
  }

 private:
  using enum gs::LinearInput;
  static constexpr size_t kMaxWeights = size_t{1} << 18;
  static constexpr size_t kPanel = 16;
  using PanelRow = std::array<float, kPanel>;

  struct Operands {
    const float* x;
    const PanelRow* panels;
    const float* bias;
    float* y;
    size_t rows;
  };

  size_t PanelCount() const { return (columns_ + kPanel - 1) / kPanel; }

  void Multiply(const Operands& at, size_t panel) const {
    const size_t first = panel * kPanel;
    for (size_t row = 0; row < at.rows; ++row) {
      PanelRow sums{};
      for (size_t k = 0; k < depth_; ++k) {
        const float x = at.x[row * depth_ + k];
        const PanelRow weights = at.panels[panel * depth_ + k];
        for (size_t n = 0; n < kPanel; ++n) sums[n] += x * weights[n];
      }
      for (size_t n = first; n < std::min(first + kPanel, columns_); ++n) {
        at.y[row * columns_ + n] = sums[n - first] + (at.bias != nullptr ? at.bias[n] : 0);
      }
    }
  }

  bool transposed_;
  size_t depth_;
  size_t columns_;
};

}  // namespace

void AddKernels(gs::OperatorSet& set) {
  set.AddKernel<Gather>("toy", "", "Gather");
  set.AddKernel<Add>("toy", "", "Add");
  set.AddKernel<Linear>("toy", "gearshift", "Linear");
}

}  // namespace accelerator
