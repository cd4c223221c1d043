// gearshift.PackedAttention and PackedPool.
#include "gearshift/ops/attention/packed.hpp"

#include "attention/core.hpp"
#include "attention/kernels.hpp"

namespace gs::cpu {
namespace {

// The rows of each sequence.
class PackedSequences {
 public:
  explicit PackedSequences(Node node)
      : starts_(Data<const int32_t>(node.input(1)), ElementCount(node.input(1).shape)) {
    const int64_t rows = SizeFromEnd(node.input(0).shape, 2);
    if (starts_.front() != 0 || starts_.back() != rows ||
        std::ranges::adjacent_find(starts_, std::greater_equal()) != starts_.end()) {
      Fail(GS_OUT_OF_RANGE, "starts must rise from 0 to the number of rows, which is ", rows);
    }
  }

  size_t count() const { return starts_.size() - 1; }
  Interval operator[](size_t sequence) const {
    return {static_cast<size_t>(starts_[sequence]), static_cast<size_t>(starts_[sequence + 1])};
  }

 private:
  std::span<const int32_t> starts_;
};

class PackedAttentionKernel : public FloatKernel {
 public:
  struct Plan {};

  PackedAttentionKernel(Node node, gs_device* device)
      : FloatKernel(node, device, Inputs({ops::PackedAttention::kStarts})),
        heads_(static_cast<size_t>(ops::PackedAttention(node).heads)),
        size_(CountFromEnd(node.input(0).shape, 1) / 3 / heads_) {}

  // Only a run tells the lengths, so there is room for one sequence of all the rows.
  Plan Prepare(const Launch& launch, size_t& workspace_bytes) const {
    WorkspaceLayout workspace;
    PlanFor(launch, CountFromEnd(launch.input(0).shape, 2), workspace);
    workspace_bytes = workspace.bytes();
    return {};
  }

  void Run(const Launch& launch, const Plan& /*plan*/) const {
    const PackedSequences sequences(launch);
    const size_t width = heads_ * size_;
    for (size_t sequence = 0; sequence < sequences.count(); ++sequence) {
      const Interval rows = sequences[sequence];
      const auto third = [&](size_t which) {
        return ConstHeads::OfTokens(Input(launch, 0) + (3 * rows.begin + which) * width,
                                    rows.size(), 3 * width, size_);
      };
      const AttentionOperands operands{
          .q = third(0),
          .k = third(1),
          .v = third(2),
          .output = Heads<float>::OfTokens(Output(launch, 0) + rows.begin * width, rows.size(),
                                           width, size_),
          .common = {0, rows.size()}};
      WorkspaceLayout workspace;
      PlanFor(launch, rows.size(), workspace)
          .Run(Device::From(launch.device()), operands, Workspace(launch));
    }
  }

 private:
  AttentionPlan PlanFor(const Launch& launch, size_t length, WorkspaceLayout& workspace) const {
    const AttentionSizes sizes{.batches = 1,
                               .heads = heads_,
                               .kv_heads = heads_,
                               .queries = length,
                               .keys = length,
                               .key_size = size_,
                               .value_size = size_};
    return {Device::From(launch.device()), sizes, {}, true, workspace};
  }

  size_t heads_;
  size_t size_;
};

class PackedPoolKernel : public FloatKernel {
 public:
  PackedPoolKernel(Node node, gs_device* device)
      : FloatKernel(node, device, Inputs({ops::PackedPool::kStarts})),
        mode_(ops::PackedPool(node).mode) {}

  void Run(const Launch& launch) const {
    const PackedSequences sequences(launch);
    const size_t width = CountFromEnd(launch.input(0).shape, 1);
    for (size_t sequence = 0; sequence < sequences.count(); ++sequence) {
      Pool({Input(launch, 0), width}, sequences[sequence],
           {Output(launch, 0) + sequence * width, width});
    }
  }

 private:
  using Mode = ops::PackedPool::Mode;

  void Pool(MatrixView x, Interval rows, std::span<float> y) const {
    std::copy_n(x.At(mode_ == Mode::kLast ? rows.end - 1 : rows.begin, 0), y.size(), y.begin());
    if (mode_ == Mode::kFirst || mode_ == Mode::kLast) return;
    const auto fold = [&](const auto& join) {
      for (size_t row = rows.begin + 1; row < rows.end; ++row) {
        std::transform(y.begin(), y.end(), x.At(row, 0), y.begin(), join);
      }
    };
    if (mode_ == Mode::kMax) {
      return fold([](float a, float b) { return b > a || std::isnan(b) ? b : a; });
    }
    fold(std::plus());
    const auto count = static_cast<float>(rows.size());
    const float divisor = mode_ == Mode::kMean ? count : std::sqrt(count);
    for (float& sum : y) sum /= divisor;
  }

  Mode mode_;
};

}  // namespace

void AddPackedKernels(OperatorSet& set) {
  set.AddKernel<PackedAttentionKernel>("cpu", "gearshift", "PackedAttention");
  set.AddKernel<PackedPoolKernel>("cpu", "gearshift", "PackedPool");
}

}  // namespace gs::cpu
