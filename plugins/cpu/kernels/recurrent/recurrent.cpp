// RNN, GRU, LSTM and DynamicQuantizeLSTM. One product with W serves all steps. Then each direction
// walks through them, with a product with R for each.
#include "kernels/float_kernel.hpp"
#include "kernels/kernels.hpp"
#include "kernels/recurrent/cells.hpp"
#include "kernels/recurrent/gate_weights.hpp"

namespace gs::cpu {
namespace {

using ops::Recurrent;

bool ResetsFirst(const Recurrent& op) {
  return op.cell == Recurrent::Cell::kGru && !op.resets_after;
}

GateWeights WeightsOf(const Launch& launch, const Recurrent& op, size_t input) {
  const bool waits = input == Recurrent::kR && ResetsFirst(op);
  return {launch, op, input, op.gates() - (waits ? 1 : 0)};
}

struct RecurrentPlan {
  RecurrentPlan(const Launch& launch, const Recurrent& op)
      : w(WeightsOf(launch, op, Recurrent::kW)),
        r(WeightsOf(launch, op, Recurrent::kR)),
        steps(CountFromEnd(launch.input(Recurrent::kX).shape, op.batch_first ? 2 : 3)),
        batch(CountFromEnd(launch.input(Recurrent::kX).shape, op.batch_first ? 3 : 2)) {
    ShareOut(Device::From(launch.device()), op);
    const size_t rows = DivideUp(batch, slices);
    sums = own.Add(rows * r.columns());
    h = own.Add(rows * r.depth());
    c = own.Add(rows * r.depth());
    r_scratch = own.Add(r.ScratchCount(rows));

    const auto input_sums = static_cast<int64_t>(op.directions() * w.columns());
    from_inputs =
        all.Add(ByteSize(GS_UINT8, MakeShape({static_cast<int64_t>(steps * batch), input_sums})));
    bias = all.Add(w.columns());
    w_scratch = all.Add(w.ScratchCount(steps * batch));
    packed_w = all.Add(launch.IsConstant(Recurrent::kW) ? 0 : w.packed_count());
    packed_r = all.Add(launch.IsConstant(Recurrent::kR) ? 0 : r.packed_count());
    walks = all.Add(op.directions() * slices * own.count());
  }

  // Threads that walk on their own never wait for each other, but each reads the whole of R. So
  // with a large R and few sequences, they share each step's product instead.
  void ShareOut(const Device& device, const Recurrent& op) {
    constexpr size_t kRowsToHideMemory = 16;
    const size_t bytes = r.packed_count() / op.directions() * sizeof(float);
    const bool is_large = bytes > device.caches().level2_bytes / 2;
    // Rounding takes the range of the whole batch.
    const size_t most = op.is_quantised ? 1 : batch / (is_large ? kRowsToHideMemory : 1);
    slices = std::clamp<size_t>(most, 1, DivideUp(device.thread_count, op.directions()));
    const bool shares_steps = is_large && 2 * op.directions() * slices <= device.thread_count;
    step_threads = shares_steps ? device.thread_count : 1;
    side_by_side = !shares_steps && IsWorthSharing({batch, r.depth(), r.columns()}, steps);
    if (!side_by_side) slices = 1;
  }

  GateWeights w;
  GateWeights r;
  size_t steps;
  size_t batch;
  size_t slices;  // Of the batch. Each direction walks each slice.
  size_t step_threads;
  bool side_by_side;
  WorkspaceLayout all;
  size_t from_inputs, bias, w_scratch, packed_w, packed_r, walks;
  WorkspaceLayout own;  // Of one walk.
  size_t sums, h, c, r_scratch;
};

// One launch's tensors and workspace.
class RecurrentRun {
 public:
  RecurrentRun(const Launch& launch, const Recurrent& op, const RecurrentPlan& plan)
      : launch_(launch),
        op_(op),
        plan_(plan),
        cells_(CellRoutinesFor(Device::From(launch.device()).instruction_set())),
        workspace_(static_cast<float*>(gs_memory_address(launch.workspace()))),
        width_(plan.r.depth()),
        columns_(plan.r.columns()),
        packed_w_(Packed(plan.w, plan.packed_w)),
        packed_r_(Packed(plan.r, plan.packed_r)) {
    if (!launch.HasInput(Recurrent::kLengths)) return;
    lengths_ = Data<const int32_t>(launch.input(Recurrent::kLengths));
    for (const int32_t length : std::span(lengths_, plan.batch)) {
      Require(length >= 0 && static_cast<size_t>(length) <= plan.steps, "sequence_lens holds ",
              length, ", but X has ", plan.steps, " steps");
    }
  }

  void MultiplyInputs(size_t direction) const {
    const float* given = RowOf(Recurrent::kBias, direction);
    float* bias = given != nullptr ? workspace_ + plan_.bias : nullptr;
    const size_t joined = op_.resets_after ? 2 * width_ : columns_;
    for (size_t i = 0; given != nullptr && i < columns_; ++i) {
      bias[i] = given[i] + (i < joined ? given[columns_ + i] : 0);
    }
    GateProduct(launch_, plan_.w,
                {.packed = packed_w_,
                 .direction = direction,
                 .rows = plan_.steps * plan_.batch,
                 .threads = Device::From(launch_.device()).thread_count,
                 .scratch = workspace_ + plan_.w_scratch})
        .Run(Data<const float>(launch_.input(Recurrent::kX)), bias, FromInputs(direction));
  }

  void Walk(size_t index) const {
    const Walker walker{index / plan_.slices,
                        PartOf(plan_.batch, 1, index % plan_.slices, plan_.slices),
                        workspace_ + plan_.walks + index * plan_.own.count()};
    const CellForm form = FormOf(walker.direction);
    const auto product_with = [&](bool is_late) {
      return GateProduct(launch_, plan_.r,
                         {packed_r_, walker.direction, is_late, walker.sequences.size(),
                          plan_.step_threads, walker.own + plan_.r_scratch});
    };
    const GateProduct early = product_with(false);
    const auto late = ResetsFirst(op_) ? std::optional(product_with(true)) : std::nullopt;
    CellStep* const cell =
        std::array{cells_.rnn, cells_.gru, cells_.lstm}[static_cast<size_t>(op_.cell)];
    const bool is_reversed =
        walker.direction == 1 || op_.direction == Recurrent::Direction::kReverse;

    ReadState(walker, Recurrent::kInitialH, plan_.h);
    ReadState(walker, Recurrent::kInitialC, plan_.c);
    for (size_t turn = 0; turn < plan_.steps; ++turn) {
      const size_t step = is_reversed ? plan_.steps - 1 - turn : turn;
      early.Run(walker.own + plan_.h, nullptr, walker.own + plan_.sums);
      if (late) {
        StepSequences(walker, step, cells_.gru_reset, form);
        late->Run(walker.own + plan_.c, nullptr, walker.own + plan_.sums);
      }
      StepSequences(walker, step, cell, form);
      if (launch_.HasOutput(Recurrent::kY)) WriteStep(walker, step);
    }
    WriteState(walker, Recurrent::kLastH, plan_.h);
    WriteState(walker, Recurrent::kLastC, plan_.c);
  }

 private:
  struct Walker {
    size_t direction;
    Interval sequences;
    float* own;
  };

  const float* Packed(const GateWeights& weights, size_t offset) const {
    if (launch_.IsConstant(weights.input()))
      return Data<const float>(launch_.input(weights.input()));
    weights.Pack(launch_, workspace_ + offset);
    return workspace_ + offset;
  }

  // Null if the node omits the input.
  const float* RowOf(size_t input, size_t direction) const {
    if (!launch_.HasInput(input)) return nullptr;
    const gs_tensor& tensor = launch_.input(input);
    return Data<const float>(tensor) + direction * ElementCount(tensor.shape, 1);
  }

  CellForm FormOf(size_t direction) const {
    const float* bias = op_.resets_after ? RowOf(Recurrent::kBias, direction) : nullptr;
    return {.width = width_,
            .functions = op_.functions[direction],
            .clip = op_.clip,
            .couples_gates = op_.couples_gates,
            .resets_after = op_.resets_after,
            .peepholes = RowOf(Recurrent::kPeepholes, direction),
            .candidate_bias = bias != nullptr ? bias + columns_ + 2 * width_ : nullptr};
  }

  float* FromInputs(size_t direction) const {
    return workspace_ + plan_.from_inputs + direction * plan_.steps * plan_.batch * columns_;
  }

  size_t LengthOf(size_t sequence) const {
    return lengths_ != nullptr ? static_cast<size_t>(lengths_[sequence]) : plan_.steps;
  }

  float* StateOf(const Walker& walker, size_t offset, size_t sequence) const {
    return walker.own + offset + (sequence - walker.sequences.begin) * width_;
  }

  size_t PlaceOfState(size_t direction, size_t sequence) const {
    return width_ * (op_.batch_first ? sequence * op_.directions() + direction
                                     : direction * plan_.batch + sequence);
  }

  // As in ONNX Runtime, an empty sequence ends with zeros.
  void ReadState(const Walker& walker, size_t input, size_t offset) const {
    for (size_t i = walker.sequences.begin; i < walker.sequences.end; ++i) {
      const bool is_given = launch_.HasInput(input) && LengthOf(i) > 0;
      CopyOrZero(is_given
                     ? Data<const float>(launch_.input(input)) + PlaceOfState(walker.direction, i)
                     : nullptr,
                 StateOf(walker, offset, i));
    }
  }

  void WriteState(const Walker& walker, size_t output, size_t offset) const {
    if (!launch_.HasOutput(output)) return;
    for (size_t i = walker.sequences.begin; i < walker.sequences.end; ++i) {
      std::copy_n(StateOf(walker, offset, i), width_,
                  Data<float>(launch_.output(output)) + PlaceOfState(walker.direction, i));
    }
  }

  // A sequence rests during the steps beyond its length, which come first in reverse.
  void StepSequences(const Walker& walker, size_t step, CellStep* cell,
                     const CellForm& form) const {
    for (size_t i = walker.sequences.begin; i < walker.sequences.end; ++i) {
      if (step >= LengthOf(i)) continue;
      const size_t row = op_.batch_first ? i * plan_.steps + step : step * plan_.batch + i;
      cell(form, {FromInputs(walker.direction) + row * columns_,
                  walker.own + plan_.sums + (i - walker.sequences.begin) * columns_,
                  StateOf(walker, plan_.h, i), StateOf(walker, plan_.c, i)});
    }
  }

  void WriteStep(const Walker& walker, size_t step) const {
    float* y = Data<float>(launch_.output(Recurrent::kY));
    for (size_t i = walker.sequences.begin; i < walker.sequences.end; ++i) {
      const size_t row = op_.batch_first
                             ? (i * plan_.steps + step) * op_.directions() + walker.direction
                             : (step * op_.directions() + walker.direction) * plan_.batch + i;
      CopyOrZero(step < LengthOf(i) ? StateOf(walker, plan_.h, i) : nullptr, y + row * width_);
    }
  }

  void CopyOrZero(const float* from, float* to) const {
    if (from != nullptr) {
      std::copy_n(from, width_, to);
    } else {
      std::fill_n(to, width_, 0.0F);
    }
  }

  const Launch& launch_;
  const Recurrent& op_;
  const RecurrentPlan& plan_;
  const CellRoutines& cells_;
  float* workspace_;
  size_t width_;
  size_t columns_;
  const float* packed_w_;
  const float* packed_r_;
  const int32_t* lengths_ = nullptr;
};

class RecurrentKernel : public FloatKernel {
 public:
  RecurrentKernel(Node node, gs_device* device) : FloatKernel(device), op_(node) {
    RequireFloat(node, Recurrent::kX);
  }

  void DescribeWeight(const Launch& launch, size_t input, gs_weight_form& form) const {
    if (input == Recurrent::kW || input == Recurrent::kR)
      WeightsOf(launch, op_, input).Describe(form);
  }

  void PackWeight(const Launch& launch, size_t input, gs_memory target) const {
    WeightsOf(launch, op_, input).Pack(launch, static_cast<float*>(gs_memory_address(target)));
  }

  RecurrentPlan Prepare(const Launch& launch, size_t& workspace_bytes) const {
    const RecurrentPlan plan(launch, op_);
    workspace_bytes = plan.all.bytes();
    return plan;
  }

  void Run(const Launch& launch, const RecurrentPlan& plan) const {
    const RecurrentRun run(launch, op_, plan);
    for (size_t direction = 0; direction < op_.directions(); ++direction)
      run.MultiplyInputs(direction);
    Device::From(launch.device())
        .ParallelForIf(plan.side_by_side, op_.directions() * plan.slices,
                       [&](size_t index, size_t /*thread*/) { run.Walk(index); });
  }

 private:
  Recurrent op_;
};

}  // namespace

void AddRecurrentCellKernels(OperatorSet& set) {
  for (const char* op : {"RNN", "GRU", "LSTM"}) set.AddKernel<RecurrentKernel>("cpu", "", op);
  set.AddKernel<RecurrentKernel>("cpu", "com.microsoft", "DynamicQuantizeLSTM");
}

}  // namespace gs::cpu
