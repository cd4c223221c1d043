// A text model's metrics, with vLLM's names and meanings. There, each choice is a request.
#pragma once

#include <optional>

#include "gearshift/draft/text.h"
#include "http/request.hpp"
#include "metrics/model_metrics.hpp"

namespace gs::serve {

// Those of every kind of model.
struct RequestMetrics {
  explicit RequestMetrics(const ModelMetrics& metrics);

  void CountAnswered(Clock::time_point arrival, size_t tokens, bool is_cut) const;

  prometheus::Gauge& running;
  prometheus::Gauge& waiting;
  prometheus::Counter& prompt_tokens;
  prometheus::Counter& stopped;
  prometheus::Counter& cut;
  prometheus::Counter& aborted;
  prometheus::Histogram& seconds;
  prometheus::Histogram& prompt_lengths;
};

struct GenerationMetrics {
  explicit GenerationMetrics(const ModelMetrics& metrics);

  RequestMetrics requests;
  prometheus::Gauge& cache_usage;
  prometheus::Counter& new_tokens;
  prometheus::Counter& prefix_queries;
  prometheus::Counter& prefix_hits;
  prometheus::Counter& preemptions;
  prometheus::Histogram& first_token_seconds;
  prometheus::Histogram& token_gap_seconds;
  prometheus::Histogram& queue_seconds;
  prometheus::Histogram& prefill_seconds;
  prometheus::Histogram& decode_seconds;
  prometheus::Histogram& answer_lengths;
};

// Counts the pieces of one choice.
class ChoiceMeter {
 public:
  ChoiceMeter(const GenerationMetrics& metrics, Clock::time_point arrival)
      : metrics_(&metrics), arrival_(arrival) {}

  void Count(const gs_text_piece& piece);

 private:
  const GenerationMetrics* metrics_;
  Clock::time_point arrival_;
  std::optional<Clock::time_point> first_;
  Clock::time_point latest_;
  size_t tokens_ = 0;
};

}  // namespace gs::serve
