// The text engine, for C++. Like draft/text.h, which has the details, it may change.
//
//   gs::Completion answer;
//   gs::TextEngine engine(host, "HuggingFaceTB/SmolLM2-135M-Instruct");
//   engine.Submit(R"({"prompt": "Once", "max_tokens": 8})", [&](auto& piece) { answer.Add(piece);
//   }); while (engine.Step().has_more) {}
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "gearshift/cpp/options.hpp"
#include "gearshift/cpp/tokenizer.hpp"
#include "gearshift/draft/text.h"

namespace gs {

GS_CONTRACT(gs_text, token, open, close, describe, statistics, gears, submit, cancel, step, encode,
            tokenize, token);

// The sum of a request's pieces.
struct Completion {
  struct Token {
    gs_scored_token chosen;
    std::vector<gs_scored_token> top;
  };

  struct ToolCall {
    std::string id;
    std::string name;
    std::string arguments_json;
  };

  void Add(const gs_text_piece& piece) {
    text.append(piece.text, piece.text_bytes);
    content.append(piece.content, piece.content_bytes);
    reasoning.append(piece.reasoning, piece.reasoning_bytes);
    for (const gs_tool_call& call : std::span(piece.calls, piece.call_count)) {
      tool_calls.push_back({call.id, call.name, call.arguments_json});
    }
    if (piece.token.id >= 0) {
      (piece.is_prompt != 0 ? scored_prompt : tokens)
          .push_back({piece.token, {piece.top, piece.top + piece.top_count}});
    }
    prompt_tokens = piece.prompt_tokens;
    cached_tokens = piece.cached_tokens;
    finish = piece.finish;
    if (piece.failure != nullptr) failure.emplace(piece.failure->code, piece.failure->message);
  }

  bool is_finished() const { return finish != GS_FINISH_NOT_YET; }
  const char* finish_reason() const { return finish == GS_FINISH_STOP ? "stop" : "length"; }
  void ThrowIfFailed() const {
    if (failure) Fail(failure->code(), failure->what());
  }

  std::string text;
  std::string content;  // These three are a chat's text, told apart.
  std::string reasoning;
  std::vector<ToolCall> tool_calls;
  std::vector<Token> tokens;
  std::vector<Token> scored_prompt;
  size_t prompt_tokens = 0;
  size_t cached_tokens = 0;
  gs_finish finish = GS_FINISH_NOT_YET;
  std::optional<Error> failure;
};

// The host must outlive it, as must all that the listeners of unfinished requests refer to.
class TextEngine {
 public:
  using Listener = std::function<void(const gs_text_piece&)>;  // Must not throw.

  TextEngine(Host host, const gs_model_source& source, const OptionList& options)
      : text_(host.Acquire<gs_text>("text.engine", nullptr, GS_TEXT_ID)) {
    Check(text_->open(text_.self, &source, OptionView(options).get(), &engine_));
  }
  TextEngine(Host host, const std::string& model, const OptionList& options = {})
      : TextEngine(host, {.struct_size = sizeof(gs_model_source), .path = model.c_str()}, options) {
  }
  TextEngine(const TextEngine&) = delete;
  TextEngine& operator=(const TextEngine&) = delete;
  ~TextEngine() { text_->close(engine_); }

  // JSON objects.
  std::string Describe() const { return Written(text_->describe); }
  std::string Statistics() const { return Written(text_->statistics); }
  std::string Gears() const { return Written(text_->gears); }

  gs_request_id Submit(const std::string& request_json, Listener listener) {
    const auto receive = [](void* context, const gs_text_piece* piece) noexcept {
      auto* heard_by = static_cast<Listener*>(context);
      (*heard_by)(*piece);
      if (piece->finish != GS_FINISH_NOT_YET) delete heard_by;
    };
    auto* owned = new Listener(std::move(listener));
    gs_request_id id = 0;
    gs_status* refusal =
        text_->submit(engine_, request_json.data(), request_json.size(), {owned, receive}, &id);
    if (refusal != nullptr) delete owned;
    Check(refusal);
    return id;
  }

  void Cancel(gs_request_id id) { text_->cancel(engine_, id); }

  gs_text_step Step(gs_interruption interruption = {}) {
    gs_text_step step{.struct_size = sizeof(step)};
    Check(text_->step(engine_, interruption, &step));
    return step;
  }

  void Encode(std::span<const gs_encoder_input> inputs, float* out,
              gs_interruption interruption = {}) {
    Check(text_->encode(engine_, inputs.data(), inputs.size(), interruption, out));
  }

  Encoding Tokenize(const gs_encoder_input& input) const {
    Encoding encoding;
    Check(text_->tokenize(engine_, &input, IdsInto(encoding)));
    return encoding;
  }

  gs_token TokenOf(int32_t id) const { return text_->token(engine_, id); }

 private:
  std::string Written(gs_status* (*write)(gs_text_engine*, gs_text_sink)) const {
    std::string json;
    Check(write(engine_, SinkInto(json)));
    return json;
  }

  Feature<gs_text> text_;
  gs_text_engine* engine_ = nullptr;
};

}  // namespace gs
