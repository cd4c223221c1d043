#include "engine/generation.hpp"

#include <cmath>
#include <list>
#include <random>

namespace gs::text {
namespace {

constexpr gs_scored_token kNoToken{-1, 0};

}  // namespace

Generation::Generation(const Model& model, const Dialect& dialect, Request request, Prompt prompt,
                       std::optional<SchemaGuide> guide, gs_text_listener listener)
    : Sequence(std::move(prompt.ids), request.max_tokens, model.context(), request.score_from),
      end_ids_(model.end_ids()),
      vocabulary_(model.vocabulary()),
      min_tokens_(guide ? 0 : request.min_tokens),
      top_count_(request.top_count),
      sampler_(std::move(request.sampling), tokens),
      guide_(std::move(guide)),
      ignores_eos_(request.ignores_eos && !guide_),
      stop_filter_(std::move(request.stops)),
      listener_(listener) {
  if (const Tokenizer* tokenizer = model.tokenizer()) {
    detokenizer_ = tokenizer->StartDecoding(request.chat ? 0 : GS_DECODE_CONTINUATION);
    if (request.echoes && !request.text) echo_ = tokenizer->Decode(tokens, GS_DECODE_KEEP_SPECIAL);
  }
  if (request.echoes && !echo_) echo_ = request.text.value_or("");
  if (request.chat) reader_.emplace(dialect, *request.chat, prompt.thought);
  wants_whole_rows = first_pick + 1 < prompt_tokens || IsConstrained();
}

void Generation::Take(size_t position, const Prediction& prediction, Scratch& scratch) {
  if (!std::isfinite(prediction.log_sum)) {
    Fail(GS_FAILED, "the model's logits are not finite at position ", position);
  }
  if (position + 1 < prompt_tokens) {
    Score(position + 1, prediction, scratch);
  } else {
    Extend(prediction, scratch);
  }
}

void Generation::Begin() {
  if (echo_) {
    Send({.text = echo_->c_str(),
          .text_bytes = echo_->size(),
          .token = {tokens[0], NAN},
          .is_prompt = 1});
  }
  if (max_length > prompt_tokens || first_pick + 1 < prompt_tokens) return;
  Send({.text = "", .token = kNoToken, .finish = GS_FINISH_LENGTH});
}

void Generation::EndWith(const gs_status& failure) {
  Send({.text = "", .token = kNoToken, .failure = &failure, .finish = GS_FINISH_FAILURE});
}

void Generation::StopWaiting() {
  if (!waited_seconds_) waited_seconds_ = age_.seconds();
}

void Generation::Draft(double price, size_t most) {
  drafter_.Propose(tokens, price, std::min(most, max_length - tokens.size() - 1), draft);
}

bool Generation::IsConstrained() const {
  return guide_ || new_tokens() < min_tokens_ || !sampler_.CanChooseAmong(kCandidates);
}

void Generation::Score(size_t position, const Prediction& prediction, Scratch& scratch) {
  const Token token = tokens[position];
  const std::span top = TopOf(prediction, scratch);
  const bool is_last = position + 1 == max_length;
  Send({.text = "",
        .token = {token, prediction.row[token] - prediction.log_sum},
        .top = top.data(),
        .top_count = top.size(),
        .prompt_logits = prediction.row.data(),
        .logit_count = prediction.row.size(),
        .finish = is_last ? GS_FINISH_LENGTH : GS_FINISH_NOT_YET,
        .is_prompt = 1});
}

void Generation::Extend(const Prediction& prediction, Scratch& scratch) {
  const gs_scored_token chosen = Choose(prediction, scratch);
  tokens.push_back(chosen.id);
  wants_whole_rows = IsConstrained();
  gs_finish finish = GS_FINISH_NOT_YET;
  const std::string text = TextOf(chosen.id, finish);
  const std::span top = TopOf(prediction, scratch);
  SendTold({.text = text.c_str(),
            .text_bytes = text.size(),
            .token = chosen,
            .top = top.data(),
            .top_count = top.size(),
            .finish = finish});
}

gs_scored_token Generation::Choose(const Prediction& prediction, Scratch& scratch) {
  if (prediction.row.empty()) {
    const Token token =
        sampler_.ChooseAmong(prediction.top_ids, prediction.top_logits, scratch.lottery);
    const size_t place = std::ranges::find(prediction.top_ids, token) - prediction.top_ids.begin();
    return {token, prediction.top_logits[place] - prediction.log_sum};
  }
  if (!guide_ && new_tokens() >= min_tokens_ && sampler_.DrawsFromWholeRow()) {
    const Head head{prediction.top_ids, prediction.top_logits, prediction.log_sum};
    const Token token = sampler_.Draw(prediction.row.first(vocabulary_), head, scratch.lottery);
    return {token, prediction.row[token] - prediction.log_sum};
  }
  std::vector<float>& row = scratch.row;
  row.assign(prediction.row.data(), prediction.row.data() + vocabulary_);
  sampler_.Adjust(row);
  if (guide_) guide_->Mask(row);
  if (new_tokens() < min_tokens_) {
    for (const Token end : end_ids_) row[end] = -INFINITY;
  }
  const Token token = sampler_.ChooseInRow(row, scratch.lottery);
  return {token, prediction.row[token] - prediction.log_sum};
}

// Also tells whether the token is the last.
std::string Generation::TextOf(Token token, gs_finish& finish) {
  const bool is_end = IsEnd(token) && !ignores_eos_;
  if (guide_ && !is_end) guide_->Accept(token);
  if (tokens.size() == max_length) finish = GS_FINISH_LENGTH;
  if (is_end || (guide_ && guide_->is_finished())) finish = GS_FINISH_STOP;
  if (!detokenizer_) return "";

  std::string text = is_end ? "" : stop_filter_.Add(detokenizer_->Add(token));
  if (finish != GS_FINISH_NOT_YET) text += stop_filter_.Add(detokenizer_->Finish());
  // What came before a marker must reach the reader before it.
  const bool is_marker = reader_ && reader_->dialect().specials.contains(token);
  if (finish != GS_FINISH_NOT_YET || is_marker) text += stop_filter_.Flush();
  if (stop_filter_.has_stopped()) finish = GS_FINISH_STOP;
  return text;
}

std::span<const gs_scored_token> Generation::TopOf(const Prediction& prediction,
                                                   Scratch& scratch) const {
  scratch.top.resize(std::min(top_count_, prediction.top_ids.size()));
  for (size_t i = 0; i < scratch.top.size(); ++i) {
    scratch.top[i] = {prediction.top_ids[i], prediction.top_logits[i] - prediction.log_sum};
  }
  return scratch.top;
}

// With a chat's text told apart.
void Generation::SendTold(gs_text_piece piece) {
  if (!reader_) return Send(piece);
  std::string spelt(piece.text, piece.text_bytes);
  const auto& specials = reader_->dialect().specials;
  if (specials.contains(piece.token.id)) spelt += specials.at(piece.token.id);
  const AnswerPart part = reader_->Add(spelt, piece.finish != GS_FINISH_NOT_YET);

  std::list<std::string> texts;
  std::vector<gs_tool_call> calls;
  for (const Call& call : part.calls) {
    std::random_device random;
    const std::string& call_id = texts.emplace_back(CallId(uint64_t{random()} << 32 | random()));
    const std::string& arguments = texts.emplace_back(JsonText(call.arguments));
    calls.push_back({call_id.c_str(), call.name.c_str(), arguments.c_str()});
  }
  piece.content = part.content.c_str();
  piece.content_bytes = part.content.size();
  piece.reasoning = part.reasoning.c_str();
  piece.reasoning_bytes = part.reasoning.size();
  piece.calls = calls.data();
  piece.call_count = calls.size();
  Send(piece);
}

void Generation::Send(gs_text_piece piece) {
  if (piece.content == nullptr) piece.content = piece.reasoning = "";
  piece.waited_seconds = waited_seconds_.value_or(0);
  piece.struct_size = sizeof(piece);
  piece.prompt_tokens = prompt_tokens;
  piece.cached_tokens = cached_tokens;
  has_ended_ = piece.finish != GS_FINISH_NOT_YET;
  listener_.receive(listener_.context, &piece);
}

}  // namespace gs::text
