// Einsum and Det. To Einsum, every label is a loop in which each tensor has a stride: 0 where it
// lacks the label or broadcasts it, and a sum along a diagonal.
#include <optional>

#include "gearshift/ops/reductions/einsum.hpp"
#include "kernels/float_kernel.hpp"
#include "kernels/kernels.hpp"
#include "kernels/loop_nest.hpp"
#include "kernels/loops.hpp"
#include "kernels/scalar.hpp"
#include "products/gemm.hpp"

namespace gs::cpu::general {
namespace {

using EinsumOffsets = std::array<ptrdiff_t, ops::Einsum::kMaxOperands>;

struct LabelLoop {
  int64_t size;
  EinsumOffsets strides;
};

// The output's loops from the innermost out, then those that are summed. None has size 1.
class LabelLoops {
 public:
  LabelLoops(Node node, const ops::Einsum::Axes& axes) {
    for (size_t axis = axes.output.rank; axis-- > 0;) Add(node, axes, axes.output.sizes[axis]);
    kept_count_ = count_;
    has_rows_ = std::any_of(begin(axes.output), end(axes.output), [&](int64_t label) {
      const auto lacks = [label](const gs_shape& input) {
        return std::count(begin(input), end(input), label) == 0;
      };
      return std::ranges::any_of(std::span(axes.inputs).first(node.input_count()), lacks);
    });
    for (int64_t label = 0; label < std::ssize(axes.sizes); ++label) {
      if (std::count(begin(axes.output), end(axes.output), label) == 0) Add(node, axes, label);
    }
  }

  // Whether the output has a label that an operand lacks, be its size 1 or more.
  bool has_rows() const { return has_rows_; }
  std::span<const LabelLoop> kept() const { return {loops_.data(), kept_count_}; }
  std::span<const LabelLoop> summed() const {
    return std::span(loops_).first(count_).subspan(kept_count_);
  }

 private:
  void Add(Node node, const ops::Einsum::Axes& axes, int64_t label) {
    if (axes.sizes[label] == 1) return;
    LabelLoop& loop = loops_[count_++] = {axes.sizes[label], {}};
    for (size_t i = 0; i < node.input_count(); ++i) {
      const gs_shape& shape = node.input(i).shape;
      for (size_t axis = 0; axis < shape.rank; ++axis) {
        if (axes.inputs[i].sizes[axis] != label || shape.sizes[axis] == 1) continue;
        loop.strides[i] += StrideOf(shape, axis);
      }
    }
  }

  std::array<LabelLoop, ops::Einsum::kLabelCount> loops_{};
  size_t count_ = 0;
  size_t kept_count_ = 0;
  bool has_rows_ = false;
};

// Two float32 operands as batches of matrices: they are copied into that order, multiplied, and the
// products are copied into the output's order.
class EinsumProduct {
 public:
  // Nothing for what is no matrix product, such as a sum over an axis that one operand lacks.
  static std::optional<EinsumProduct> Plan(const Device& device, const LabelLoops& loops) {
    Walks walks;
    for (const LabelLoop& loop : loops.summed()) {
      if (RoleOf(loop) != kBatch) return std::nullopt;
      walks.a.AddOuterAxis(loop.size, {loop.strides[0]});
    }
    std::array<size_t, kRoleCount> counts = {1, 1, 1};
    for (const LabelLoop& loop : loops.kept()) counts[RoleOf(loop)] *= loop.size;
    const GemmSizes sizes{counts[kRow], walks.a.count(), counts[kColumn]};
    // A lone row must be summed as it would be among others.
    const bool is_too_small = sizes.depth < 2 ? sizes.rows * sizes.columns < kLeastOuterProduct
                                              : sizes.rows * sizes.columns < 2 && !loops.has_rows();
    if (is_too_small) return std::nullopt;

    AddLoops(loops, kRow, 0, walks.a);
    AddLoops(loops, kBatch, 0, walks.a);
    AddLoops(loops, kColumn, 1, walks.b);
    for (const LabelLoop& loop : loops.summed()) walks.b.AddOuterAxis(loop.size, {loop.strides[1]});
    AddLoops(loops, kBatch, 1, walks.b);
    std::array<size_t, kRoleCount> strides = {1, sizes.columns, sizes.rows * sizes.columns};
    for (const LabelLoop& loop : loops.kept()) {
      walks.c.AddOuterAxis(loop.size, {static_cast<ptrdiff_t>(strides[RoleOf(loop)])});
      strides[RoleOf(loop)] *= loop.size;
    }
    return EinsumProduct(device, sizes, walks);
  }

  size_t workspace_bytes() const { return workspace_.bytes(); }

  void Run(const Launch& launch) const {
    Device& device = Device::From(launch.device());
    auto* workspace = static_cast<float*>(gs_memory_address(launch.workspace()));
    float* a = workspace + a_offset_;
    float* b = workspace + b_offset_;
    float* c = workspace + c_offset_;
    float* packed = workspace + packed_offset_;
    TileLoop* copy = CopyLoop(GS_FLOAT32);
    walks_.a.Run(device, copy, {a, {Data<void>(launch.input(0))}});
    walks_.b.Run(device, copy, {b, {Data<void>(launch.input(1))}});
    const auto [rows, depth, columns] = gemm_.sizes();
    for (size_t i = 0; i < walks_.c.count() / (rows * columns); ++i) {
      panels_.Pack(device, {b + i * depth * columns, columns}, packed);
      gemm_.Run(device, {a + i * rows * depth, depth, packed, c + i * rows * columns, columns});
    }
    walks_.c.Run(device, copy, {Data<void>(launch.output(0)), {c}});
  }

 private:
  static constexpr size_t kLeastOuterProduct = 16;

  enum Role { kColumn, kRow, kBatch, kRoleCount };

  struct Walks {
    LoopNest a;
    LoopNest b;
    LoopNest c;
  };

  EinsumProduct(const Device& device, GemmSizes sizes, const Walks& walks)
      : walks_(walks),
        gemm_(device, sizes),
        panels_(device.instruction_set(), sizes.depth, sizes.columns) {}

  static Role RoleOf(const LabelLoop& loop) {
    if (loop.strides[0] == 0) return kColumn;
    return loop.strides[1] == 0 ? kRow : kBatch;
  }

  static void AddLoops(const LabelLoops& loops, Role role, size_t operand, LoopNest& nest) {
    for (const LabelLoop& loop : loops.kept()) {
      if (RoleOf(loop) == role) nest.AddOuterAxis(loop.size, {loop.strides[operand]});
    }
  }

  Walks walks_;
  GemmPlan gemm_;
  PanelLayout panels_;
  WorkspaceLayout workspace_;
  size_t a_offset_ = workspace_.Add(walks_.a.count());
  size_t b_offset_ = workspace_.Add(walks_.b.count());
  size_t c_offset_ = workspace_.Add(walks_.c.count());
  size_t packed_offset_ = workspace_.Add(panels_.element_count());
};

// Any equation, one element of the output at a time.
template <typename T>
class EinsumSums {
 public:
  explicit EinsumSums(const Launch& launch)
      : output_(Data<T>(launch.output(0))), input_count_(launch.input_count()) {
    for (size_t i = 0; i < input_count_; ++i) inputs_[i] = Data<T>(launch.input(i));
  }

  void Compute(const LabelLoops& loops, size_t element) const {
    EinsumOffsets offsets{};
    auto rest = static_cast<int64_t>(element);
    for (const LabelLoop& loop : loops.kept()) {
      Advance(offsets, loop, rest % loop.size);
      rest /= loop.size;
    }
    output_[element] = static_cast<T>(Sum(loops.summed(), offsets));
  }

 private:
  using Total = std::conditional_t<std::is_integral_v<T>, uint64_t, double>;

  void Advance(EinsumOffsets& offsets, const LabelLoop& loop, int64_t steps) const {
    for (size_t i = 0; i < input_count_; ++i) offsets[i] += steps * loop.strides[i];
  }

  Total Sum(std::span<const LabelLoop> loops, EinsumOffsets offsets) const {
    if (loops.empty()) {
      Total product = 1;
      for (size_t i = 0; i < input_count_; ++i)
        product *= static_cast<Total>(inputs_[i][offsets[i]]);
      return product;
    }
    Total sum = 0;
    for (int64_t step = 0; step < loops.front().size; ++step) {
      sum += Sum(loops.subspan(1), offsets);
      Advance(offsets, loops.front(), 1);
    }
    return sum;
  }

  std::array<const T*, ops::Einsum::kMaxOperands> inputs_{};
  T* output_;
  size_t input_count_;
};

struct EinsumKernel {
  using Types = Reals::And<int32_t, int64_t>;

  struct Plan {
    LabelLoops loops;
    std::optional<EinsumProduct> product;
  };

  explicit EinsumKernel(Node node) : rule(node) { RequireKernelType(Types{}, node); }

  Plan Prepare(const Launch& launch, size_t& workspace_bytes) const {
    const LabelLoops loops(launch, rule.Resolve(launch));
    const bool may_be_product =
        launch.input_count() == 2 && launch.input(0).type == GS_FLOAT32 && !HasEmptyInput(launch);
    const std::optional<EinsumProduct> product =
        may_be_product ? EinsumProduct::Plan(Device::From(launch.device()), loops) : std::nullopt;
    if (product) workspace_bytes = product->workspace_bytes();
    return {loops, product};
  }

  void Run(const Launch& launch, const Plan& plan) const {
    const gs_tensor& output = launch.output(0);
    if (plan.product) return plan.product->Run(launch);
    if (HasEmptyInput(launch)) {
      std::fill_n(Data<std::byte>(output), ByteSize(output), std::byte{0});
      return;
    }
    WithType(Types{}, output.type, [&]<typename T>(T) {
      const EinsumSums<T> sums(launch);
      Device::From(launch.device())
          .ParallelRanges(ElementCount(output.shape), kGrain / 64, [&](size_t begin, size_t end) {
            for (size_t element = begin; element < end; ++element)
              sums.Compute(plan.loops, element);
          });
    });
  }

  static bool HasEmptyInput(Node node) {
    for (size_t i = 0; i < node.input_count(); ++i) {
      if (ElementCount(node.input(i).shape) == 0) return true;
    }
    return false;
  }

  ops::Einsum rule;
};

// Gaussian elimination with partial pivoting, which overwrites the matrix.
double Determinant(double* matrix, size_t size) {
  double determinant = 1;
  for (size_t step = 0; step < size; ++step) {
    double* top = matrix + step * size;
    double* pivot = top;
    for (size_t row = step + 1; row < size; ++row) {
      double* other = matrix + row * size;
      if (std::abs(other[step]) > std::abs(pivot[step]) || std::isnan(other[step])) pivot = other;
    }
    if (pivot != top) std::swap_ranges(top, top + size, pivot);
    determinant *= pivot != top ? -top[step] : top[step];
    if (top[step] == 0) continue;
    for (size_t row = step + 1; row < size; ++row) {
      double* other = matrix + row * size;
      const double factor = other[step] / top[step];
      for (size_t column = step + 1; column < size; ++column) other[column] -= factor * top[column];
    }
  }
  return determinant;
}

struct DetKernel {
  explicit DetKernel(Node node) { RequireKernelType(Reals{}, node); }

  // The plan is the matrices' size.
  size_t Prepare(const Launch& launch, size_t& workspace_bytes) const {
    const size_t size = CountFromEnd(launch.input(0).shape, 1);
    workspace_bytes = size * size * sizeof(double);
    return size;
  }

  void Run(const Launch& launch, size_t size) const {
    auto* matrix = static_cast<double*>(gs_memory_address(launch.workspace()));
    WithType(Reals{}, launch.input(0).type, [&]<typename T>(T) {
      const T* next = Data<T>(launch.input(0));
      for (T& result : Elements<T>(launch.output(0))) {
        std::copy_n(next, size * size, matrix);
        next += size * size;
        result = static_cast<T>(Determinant(matrix, size));
      }
    });
  }
};

}  // namespace

void AddAlgebraKernels(OperatorSet& set) {
  set.AddKernel<EinsumKernel>("cpu", "", "Einsum");
  set.AddKernel<DetKernel>("cpu", "", "Det");
}

}  // namespace gs::cpu::general
