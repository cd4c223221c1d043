#include "openai/text_metrics.hpp"

#include <algorithm>

namespace gs::serve {
namespace {

double SecondsBetween(Clock::time_point from, Clock::time_point to) {
  return std::chrono::duration<double>(to - from).count();
}

prometheus::Histogram& TimeHistogram(const ModelMetrics& metrics, const char* name,
                                     const char* help) {
  return metrics.Histogram(name, help, RoundBounds(0.001, 1000));
}

prometheus::Histogram& LengthHistogram(const ModelMetrics& metrics, const char* name,
                                       const char* help) {
  return metrics.Histogram(name, help, RoundBounds(1, 200'000));
}

prometheus::Counter& FinishCounter(const ModelMetrics& metrics, const char* reason) {
  return metrics.Counter("request_success_total", "Requests that have ended, by the reason",
                         {{"finished_reason", reason}});
}

}  // namespace

RequestMetrics::RequestMetrics(const ModelMetrics& metrics)
    : running(metrics.Gauge("num_requests_running", "Requests that the model is working on")),
      waiting(metrics.Gauge("num_requests_waiting", "Requests that wait for their turn")),
      prompt_tokens(metrics.Counter("prompt_tokens_total", "Tokens of prompts, cached or not")),
      stopped(FinishCounter(metrics, "stop")),
      cut(FinishCounter(metrics, "length")),
      aborted(FinishCounter(metrics, "abort")),
      seconds(TimeHistogram(metrics, "e2e_request_latency_seconds", "From arrival to the end")),
      prompt_lengths(LengthHistogram(metrics, "request_prompt_tokens", "Tokens of a prompt")) {}

void RequestMetrics::CountAnswered(Clock::time_point arrival, size_t tokens, bool is_cut) const {
  (is_cut ? cut : stopped).Increment();
  seconds.Observe(SecondsBetween(arrival, Clock::now()));
  prompt_lengths.Observe(static_cast<double>(tokens));
}

GenerationMetrics::GenerationMetrics(const ModelMetrics& metrics)
    : requests(metrics),
      cache_usage(metrics.Gauge("kv_cache_usage_perc", "The share of pages in use, from 0 to 1")),
      new_tokens(metrics.Counter("generation_tokens_total", "Tokens that were generated")),
      prefix_queries(metrics.Counter("prefix_cache_queries_total", "Tokens sought in the cache")),
      prefix_hits(metrics.Counter("prefix_cache_hits_total", "Tokens found in the cache")),
      preemptions(metrics.Counter("num_preemptions_total", "Times that a request lost its pages")),
      first_token_seconds(
          TimeHistogram(metrics, "time_to_first_token_seconds", "From arrival to the first token")),
      token_gap_seconds(
          TimeHistogram(metrics, "inter_token_latency_seconds", "From one token to the next")),
      queue_seconds(TimeHistogram(metrics, "request_queue_time_seconds", "Before the first step")),
      prefill_seconds(TimeHistogram(metrics, "request_prefill_time_seconds",
                                    "From the first step to the first token")),
      decode_seconds(TimeHistogram(metrics, "request_decode_time_seconds",
                                   "From the first token to the last")),
      answer_lengths(LengthHistogram(metrics, "request_generation_tokens", "Tokens of an answer")) {
}

void ChoiceMeter::Count(const gs_text_piece& piece) {
  const GenerationMetrics& metrics = *metrics_;
  if (piece.finish == GS_FINISH_FAILURE) return metrics.requests.aborted.Increment();
  const bool is_new_token = piece.token.id >= 0 && piece.is_prompt == 0;
  if (!is_new_token && piece.finish == GS_FINISH_NOT_YET) return;

  const Clock::time_point now = Clock::now();
  if (first_) {
    metrics.token_gap_seconds.Observe(SecondsBetween(latest_, now));
  } else {
    first_ = now;
    const double seconds = SecondsBetween(arrival_, now);
    metrics.first_token_seconds.Observe(seconds);
    metrics.queue_seconds.Observe(piece.waited_seconds);
    metrics.prefill_seconds.Observe(std::max(seconds - piece.waited_seconds, 0.0));
    metrics.requests.prompt_tokens.Increment(static_cast<double>(piece.prompt_tokens));
    metrics.prefix_queries.Increment(static_cast<double>(piece.prompt_tokens));
    metrics.prefix_hits.Increment(static_cast<double>(piece.cached_tokens));
  }
  latest_ = now;
  if (is_new_token) {
    ++tokens_;
    metrics.new_tokens.Increment();
  }
  if (piece.finish == GS_FINISH_NOT_YET) return;
  metrics.requests.CountAnswered(arrival_, piece.prompt_tokens, piece.finish == GS_FINISH_LENGTH);
  metrics.decode_seconds.Observe(SecondsBetween(*first_, now));
  metrics.answer_lengths.Observe(static_cast<double>(tokens_));
}

}  // namespace gs::serve
