#include "engine/decoder.hpp"

#include "gearshift/cpp/stopwatch.hpp"
#include "gearshift/cpp/tensor.hpp"

namespace gs::text {
namespace {

// Page tables come in few widths, and have room for this many more tokens, so that a gear lasts.
constexpr size_t kNarrowestTable = 64;
constexpr size_t kTokensAhead = 1024;

}  // namespace

Decoder::Decoder(Model& model) : model_(model) {
  std::ranges::transform(
      std::array{"ids", "positions", "sequences", "page_tables", "picks", "whole"},
      input_numbers_.begin(), [&](const char* name) { return model.InputNumber(name); });
  std::ranges::transform(std::array{"top_ids", "top_logits", "log_sum", "logits"},
                         output_numbers_.begin(),
                         [&](const char* name) { return model.OutputNumber(name); });
}

Decoder::Outcome Decoder::Run(std::span<const Slice> slices, bool is_decoding,
                              gs_interruption interruption) {
  Pack(slices);
  const Stopwatch watch;
  const gs_route route =
      model_.Run(inputs_, {this, Allocate}, interruption, is_decoding ? 0 : GS_RUN_EARNS_NO_GEAR);
  return {route.path == GS_PATH_GEAR, watch.seconds()};
}

Prediction Decoder::PredictionOf(size_t pick) const {
  Prediction prediction{Row<Token>(kTopIds, pick), Row<float>(kTopLogits, pick),
                        Row<float>(kLogSum, pick)[0]};
  if (const int32_t row = whole_row_of_pick_[pick]; row >= 0) {
    prediction.row = Row<float>(kLogits, row);
  }
  return prediction;
}

void Decoder::Pack(std::span<const Slice> slices) {
  for (const Input input : {kIds, kPositions, kSequences, kPicks, kWhole}) lists_[input].clear();
  whole_row_of_pick_.clear();
  const auto add = [&](Input input, size_t value) {
    lists_[input].push_back(static_cast<int32_t>(value));
  };
  const size_t width = TableWidth(slices);
  lists_[kPageTables].resize(slices.size() * width);  // What a row does not set is never read.
  for (size_t row = 0; row < slices.size(); ++row) {
    const Sequence& sequence = *slices[row].sequence;
    std::ranges::copy(sequence.pages, &lists_[kPageTables][row * width]);
    for (size_t position = slices[row].begin; position < slices[row].end; ++position) {
      if (position >= slices[row].first_pick) {
        const bool is_whole = sequence.wants_whole_rows;
        whole_row_of_pick_.push_back(is_whole ? static_cast<int32_t>(lists_[kWhole].size()) : -1);
        if (is_whole) add(kWhole, lists_[kPicks].size());
        add(kPicks, lists_[kIds].size());
      }
      add(kIds, sequence.At(position));
      add(kPositions, position);
      add(kSequences, row);
    }
  }

  for (size_t input = 0; input < kInputCount; ++input) {
    const gs_shape shape = input == kPageTables
                               ? MakeShape({std::ssize(slices), static_cast<int64_t>(width)})
                               : MakeShape({std::ssize(lists_[input])});
    inputs_.at(input_numbers_[input]) = MakeTensor(GS_INT32, shape, lists_[input].data());
  }
}

size_t Decoder::TableWidth(std::span<const Slice> slices) const {
  const size_t page_tokens = model_.info().page_tokens;
  size_t width = kNarrowestTable;
  for (const Slice& slice : slices) {
    const Sequence& sequence = *slice.sequence;
    const size_t tokens = std::min(sequence.max_length, sequence.tokens.size() + kTokensAhead);
    while (width * page_tokens < tokens) width *= 4;
  }
  return std::min(width, (model_.context() - 1) / page_tokens + 1);
}

void* Decoder::Allocate(void* self, size_t output, gs_type /*type*/, const gs_shape* shape,
                        size_t bytes) noexcept {
  auto& outputs = static_cast<Decoder*>(self)->outputs_;
  if (output >= outputs.size()) return nullptr;
  Buffer& buffer = outputs[output];
  buffer.row_size = ElementCount(*shape, 1);
  const OwnedStatus failure(
      Guard([&] { buffer.bytes.resize(std::max(bytes, buffer.bytes.size())); }));
  return failure ? nullptr : buffer.bytes.data();
}

template <typename T>
std::span<const T> Decoder::Row(Output output, size_t row) const {
  const Buffer& buffer = outputs_[output_numbers_[output]];
  return {reinterpret_cast<const T*>(buffer.bytes.data()) + row * buffer.row_size, buffer.row_size};
}

}  // namespace gs::text
