// The vector loops that take one sequence's state a step further.
#pragma once

#include <array>
#include <cstddef>

#include "gearshift/ops/recurrent/gate_function.hpp"
#include "simd/instruction_set.hpp"

namespace gs::cpu {

// What is the same at each step of one direction.
struct CellForm {
  size_t width;
  std::array<ops::GateFunction, 3> functions;
  float clip;
  bool couples_gates;
  bool resets_after;
  const float* peepholes;       // LSTM's. Optional.
  const float* candidate_bias;  // What GRU adds before it resets afterwards. Optional.
};

// The first two hold a row of `width` for each gate, in ONNX's order.
struct CellRow {
  const float* from_input;  // With the biases.
  const float* from_state;
  float* h;
  float* c;  // LSTM's memory, or GRU's state after the reset.
};

using CellStep = void(const CellForm& form, const CellRow& row);

struct CellRoutines {
  CellStep* rnn;
  CellStep* gru_reset;  // For a GRU that resets first. It writes only c.
  CellStep* gru;
  CellStep* lstm;
};

const CellRoutines& CellRoutinesFor(InstructionSet set);

}  // namespace gs::cpu
