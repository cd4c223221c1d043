// The chats and completions that a decoder has under way.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <set>

#include "gearshift/cpp/text.hpp"
#include "http/reply.hpp"
#include "models/served_model.hpp"
#include "openai/completion_request.hpp"
#include "openai/text_metrics.hpp"
#include "openai/text_work.hpp"

namespace gs::serve {

class Generations : public TextWork {
 public:
  // `wake` asks for steps.
  Generations(TextEngine& engine, std::string model, const ModelMetrics& metrics,
              std::function<void()> wake);

  // On a worker's thread, which tokenizes and compiles. If a choice is refused, so is the request.
  void Start(const CompletionRequest& request, Clock::time_point arrival, const ReplyPtr& reply,
             Ticket ticket);

  gs_text_step Step() override { return engine_.Step(); }
  void RefuseAll(const Refusal& refusal) override;
  void UpdateMetrics() override;

 private:
  class Exchange;

  void Forget(const std::shared_ptr<Exchange>& exchange);

  TextEngine& engine_;
  std::string model_;
  GenerationMetrics metrics_;
  std::function<void()> wake_;
  std::mutex mutex_;
  std::set<std::shared_ptr<Exchange>> open_;
};

}  // namespace gs::serve
