// Embeds texts, or scores pairs of them, many to a run and with no padding.
#pragma once

#include <atomic>
#include <span>
#include <string>

#include "engine/model.hpp"

namespace gs::text {

// Thread-safe. Its functions are those of draft/text.h.
class Encoder {
 public:
  explicit Encoder(Model& model) : model_(model) {}

  void Encode(std::span<const gs_encoder_input> inputs, gs_interruption interruption, float* out);
  Encoding Tokenize(const gs_encoder_input& input);
  std::string Statistics() const;

 private:
  void Run(std::span<const Encoding> texts, gs_interruption interruption, std::span<float> out);

  Model& model_;
  std::atomic<uint64_t> steps_ = 0;
  std::atomic<uint64_t> tokens_ = 0;
  std::atomic<uint64_t> truncated_ = 0;
};

}  // namespace gs::text
