// Turns a step's slices into the inputs of a decoder's graph, and runs it.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "engine/model.hpp"
#include "scheduler/sequence.hpp"

namespace gs::text {

// What the model expects after one position.
struct Prediction {
  std::span<const Token> top_ids;
  std::span<const float> top_logits;
  float log_sum;
  std::span<const float> row;  // Empty unless its sequence wanted whole rows.
};

class Decoder {
 public:
  struct Outcome {
    bool is_on_gear;
    double seconds;
  };

  explicit Decoder(Model& model);

  // Only decoding steps earn a gear, since a prompt's sizes seldom come again.
  Outcome Run(std::span<const Slice> slices, bool is_decoding, gs_interruption interruption);

  // Of the last run. Picks are numbered through its slices.
  Prediction PredictionOf(size_t pick) const;

 private:
  enum Input : size_t { kIds, kPositions, kSequences, kPageTables, kPicks, kWhole, kInputCount };
  enum Output : size_t { kTopIds, kTopLogits, kLogSum, kLogits, kOutputCount };

  struct Buffer {
    std::vector<std::byte> bytes;
    size_t row_size = 0;
  };

  void Pack(std::span<const Slice> slices);
  size_t TableWidth(std::span<const Slice> slices) const;
  static void* Allocate(void* self, size_t output, gs_type, const gs_shape* shape,
                        size_t bytes) noexcept;
  template <typename T>
  std::span<const T> Row(Output output, size_t row) const;

  Model& model_;
  std::array<size_t, kInputCount> input_numbers_{};
  std::array<size_t, kOutputCount> output_numbers_{};
  std::array<std::vector<int32_t>, kInputCount> lists_;
  std::array<gs_tensor, kInputCount> inputs_{};  // These two are in the graph's order.
  std::array<Buffer, kOutputCount> outputs_;
  std::vector<int32_t> whole_row_of_pick_;  // Or -1.
};

}  // namespace gs::text
