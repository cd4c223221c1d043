// The texts that wait for an embedder or a reranker. A step packs those of many requests together.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <mutex>

#include "gearshift/cpp/text.hpp"
#include "http/reply.hpp"
#include "models/served_model.hpp"
#include "openai/text_metrics.hpp"
#include "openai/text_work.hpp"

namespace gs::serve {

struct EncoderJob {
  size_t tokens() const;

  std::vector<Encoding> texts;  // Not empty.
  Clock::time_point arrival;
  ReplyPtr reply;
  Ticket ticket;
  std::function<Response(EncoderJob&)> answer;

  std::vector<float> rows;  // One for each text that has run.
  size_t taken = 0;
};

class EncoderQueue : public TextWork {
 public:
  struct Sizes {
    size_t row;
    size_t step_tokens;
  };

  // `wake` asks for steps.
  EncoderQueue(TextEngine& engine, Sizes sizes, const ModelMetrics& metrics,
               std::function<void()> wake)
      : engine_(engine), sizes_(sizes), metrics_(metrics), wake_(std::move(wake)) {}

  // On a worker's thread. It throws what the engine refuses.
  Encoding Tokenize(const gs_encoder_input& input) const { return engine_.Tokenize(input); }
  void Add(EncoderJob job);

  gs_text_step Step() override;
  void RefuseAll(const Refusal& refusal) override;
  void UpdateMetrics() override;

 private:
  struct Batch {
    std::vector<gs_encoder_input> inputs;
    std::vector<EncoderJob*> owners;
    size_t tokens = 0;
  };

  void TakeArrivals();
  Batch Pack();
  void Retire(EncoderJob& job, const gs_status* failure);

  TextEngine& engine_;
  Sizes sizes_;
  RequestMetrics metrics_;
  std::function<void()> wake_;

  std::deque<std::unique_ptr<EncoderJob>> jobs_;  // The stepping thread's, the next in turn first.

  std::mutex mutex_;  // Guards all below.
  std::vector<std::unique_ptr<EncoderJob>> arrivals_;
  size_t running_ = 0;
  size_t open_ = 0;
};

}  // namespace gs::serve
