// Gathers an expert's rows, and takes them through both products while they are in cache.
#include "moe/expert.hpp"

#include <algorithm>

#include "kernels/rows.hpp"

namespace gs::cpu {
namespace {

// The others take a pass of their own.
Activation EpilogueActivation(ExpertActivation activation) {
  if (activation == ExpertActivation::kRelu) return Activation::kRelu;
  return activation == ExpertActivation::kGeluTanh ? Activation::kGeluTanh : Activation::kNone;
}

bool ResultsAreAdjacent(std::span<const gs_expert_task> tasks, size_t length) {
  const auto are_apart = [&](const gs_expert_task& task, const gs_expert_task& next) {
    return static_cast<float*>(task.result) + length != next.result;
  };
  return std::ranges::adjacent_find(tasks, are_apart) == tasks.end();
}

}  // namespace

size_t ExpertForm::ScratchCount(size_t rows) const {
  return rows * (OddLines(hidden) + OddLines(fc1_columns())) +
         std::max(products[0].form.ScratchCount(rows), products[1].form.ScratchCount(rows));
}

void ExpertForm::Run(Device& device, size_t threads, const ExpertWeights& weights,
                     std::span<const gs_expert_task> tasks, float* scratch) const {
  const size_t rows = tasks.size();
  const auto for_each_row = [&](size_t length, const auto& body) {
    const size_t grain = threads == 1 ? rows : DivideUp(kRowElementsPerThread, length);
    device.ParallelRanges(rows, grain, [&](size_t begin, size_t end) {
      for (size_t row = begin; row < end; ++row) body(row);
    });
  };
  const size_t x_stride = OddLines(hidden);
  const size_t z_stride = OddLines(fc1_columns());
  float* const x = scratch;
  float* const z = x + rows * x_stride;
  const auto multiply = [&](size_t product, GemmOperands operands) {
    const WeightForm& form = products[product].form;
    operands.epilogue.bias = weights[product].bias;
    form.Multiply(device, form.Plan(device, rows, threads), threads, operands,
                  weights[product].packed, z + rows * z_stride);
  };

  for_each_row(hidden, [&](size_t row) {
    std::copy_n(static_cast<const float*>(tasks[row].row), hidden, x + row * x_stride);
  });
  multiply(0, {x, x_stride, nullptr, z, z_stride, {.activation = EpilogueActivation(activation)}});

  const MoeRoutines& routines = MoeRoutinesFor(device.instruction_set());
  if (activation == ExpertActivation::kSilu) {
    for_each_row(inner, [&](size_t row) { routines.silu(z + row * z_stride, inner); });
  } else if (activation == ExpertActivation::kSwiglu) {
    for_each_row(inner, [&](size_t row) { routines.swiglu(swiglu, z + row * z_stride, inner); });
  }

  // Scattered results pass through x, which is free again.
  const bool in_place = ResultsAreAdjacent(tasks, hidden);
  float* const y = in_place ? static_cast<float*>(tasks[0].result) : x;
  multiply(1, {z, z_stride, nullptr, y, in_place ? hidden : x_stride});
  if (in_place) return;
  for_each_row(hidden, [&](size_t row) {
    std::copy_n(y + row * x_stride, hidden, static_cast<float*>(tasks[row].result));
  });
}

}  // namespace gs::cpu
