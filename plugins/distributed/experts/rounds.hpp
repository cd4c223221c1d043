// Rounds: every rank dispatches, runs the rows that reach it through its experts, and combines.
//
// A rank's message names its own layer, or none. So ranks need not be at the same layer, nor in a
// request at all, and one that skips a layer or fails halfway cannot put the others out of step.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "experts/layer.hpp"
#include "gearshift/cpp/collectives.hpp"

namespace gs::distributed {

class ExpertRounds {
 public:
  struct Totals {
    uint64_t rounds = 0;
    uint64_t rows_served = 0;
    double expert_seconds = 0;
  };

  // Takes all the memory that any round can need; what no round touches costs only addresses.
  ExpertRounds(gs::Communicator& ranks, std::span<MoeLayer> layers, const gs_tracer* tracer);

  // Has each token's choices computed where their experts are, and mixes the results into y.
  void RunLayer(size_t layer, const float* x, std::span<const gs_expert_choice> choices, float* y);

  // Serves the others until all ranks are in this call.
  void ServeUntilAllWait();

  const Totals& totals() const { return totals_; }

 private:
  // A message's tag. A round's state is the union of its tags.
  enum : uint64_t { kInRequest = 1, kLayerGoesOn = 2 };
  static constexpr int64_t kNoLayer = -1;

  size_t TokensPerRound(const MoeLayer& layer) const;
  uint64_t Exchange(const gs_dispatch& dispatch);
  void ServeLayer(int64_t layer, std::span<const gs_message* const> messages);

  gs::Communicator& ranks_;
  std::span<MoeLayer> layers_;
  const gs_tracer* tracer_;  // Optional.
  Totals totals_;

  // For each choice that this rank sends in a round.
  std::vector<int32_t> holders_;
  std::vector<uint32_t> experts_;
  std::vector<const float*> results_;

  // For the choices that it receives.
  std::vector<gs_expert_task> tasks_;
  std::unique_ptr<std::byte[]> workspace_;
};

}  // namespace gs::distributed
