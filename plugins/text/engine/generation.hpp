// One request under way: it turns the model's predictions into tokens, and those into pieces.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "engine/decoder.hpp"
#include "engine/request.hpp"
#include "gearshift/cpp/stopwatch.hpp"
#include "sampling/stop_filter.hpp"
#include "scheduler/drafter.hpp"
#include "schema/schema.hpp"

namespace gs::text {

// Memory that all the generations of an engine use in turn.
struct Scratch {
  Lottery lottery;
  std::vector<float> row;
  std::vector<gs_scored_token> top;
};

class Generation : public Sequence {
 public:
  // The prompt fits the model's context. The model and the dialect outlive it.
  Generation(const Model& model, const Dialect& dialect, Request request, Prompt prompt,
             std::optional<SchemaGuide> guide, gs_text_listener listener);

  // Takes the prediction after a position, which is the first that it has not had.
  void Take(size_t position, const Prediction& prediction, Scratch& scratch);

  // Sends what needs no step: an echo, and the end of a request that wants no token.
  void Begin();
  void EndWith(const gs_status& failure);

  // A step has taken it up.
  void StopWaiting();

  void Draft(double price, size_t most);
  bool has_ended() const { return has_ended_; }

  gs_request_id id = 0;

 private:
  size_t new_tokens() const { return tokens.size() - prompt_tokens; }
  bool IsEnd(Token token) const { return std::ranges::binary_search(end_ids_, token); }
  bool IsConstrained() const;

  void Score(size_t position, const Prediction& prediction, Scratch& scratch);
  void Extend(const Prediction& prediction, Scratch& scratch);
  gs_scored_token Choose(const Prediction& prediction, Scratch& scratch);
  std::string TextOf(Token token, gs_finish& finish);
  std::span<const gs_scored_token> TopOf(const Prediction& prediction, Scratch& scratch) const;
  void SendTold(gs_text_piece piece);
  void Send(gs_text_piece piece);

  std::span<const Token> end_ids_;
  size_t vocabulary_;
  size_t min_tokens_;
  size_t top_count_;
  Sampler sampler_;
  std::optional<SchemaGuide> guide_;
  bool ignores_eos_;
  std::optional<Detokenizer> detokenizer_;
  StopFilter stop_filter_;
  std::optional<std::string> echo_;
  std::optional<AnswerReader> reader_;
  Drafter drafter_;
  gs_text_listener listener_;
  Stopwatch age_;
  std::optional<double> waited_seconds_;
  bool has_ended_ = false;
};

}  // namespace gs::text
